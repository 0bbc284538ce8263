#include "plugin/ge/handles.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "plugin/ge/convert.h"

namespace openatc {
namespace {

using OperatorPtr = std::shared_ptr<GeOperator>;

bool ConstantValue(const GeOperator& op, ge::Tensor& data) {
  const ge::AttrValue* value = op.FindAttr("value");
  return (op.type == "Const" || op.type == "Constant") && value != nullptr &&
         value->GetValue(data) == ge::GRAPH_SUCCESS;
}

std::vector<OperatorPtr> ProducersOf(const GeOperator& op) {
  std::vector<OperatorPtr> producers = op.control_inputs;
  for (const GePort& port : op.inputs) {
    if (port.source.op) producers.push_back(port.source.op);
  }
  return producers;
}

}  // namespace

// Frees a long chain of producers in a loop, where recursion would overflow the stack.
GeOperator::~GeOperator() {
  std::vector<OperatorPtr> pending;
  const auto release = [&pending](GeOperator& op) {
    for (OperatorPtr& producer : ProducersOf(op)) pending.push_back(std::move(producer));
    op.inputs.clear();
    op.control_inputs.clear();
  };
  try {
    release(*this);
    while (!pending.empty()) {
      const OperatorPtr op = std::move(pending.back());
      pending.pop_back();
      if (op.use_count() == 1) release(*op);
    }
  } catch (const std::bad_alloc&) {
    return;  // each producer that is left tries again, with the memory freed so far
  }
}

int GeOperator::FindPort(PortSide side, std::string_view port) const {
  for (size_t i = 0; i < ports(side).size(); ++i) {
    if (ports(side)[i].name == port) return static_cast<int>(i);
  }
  return -1;
}

int GeOperator::FindInstance(PortSide side, std::string_view port, size_t instance) const {
  for (size_t i = 0; i < ports(side).size(); ++i) {
    const GePort& candidate = ports(side)[i];
    if (declared(side)[candidate.declaration].name == port && candidate.instance == instance) {
      return static_cast<int>(i);
    }
  }
  return -1;
}

bool GeOperator::CreateInstances(PortSide side, std::string_view port, size_t count,
                                 std::optional<size_t> position) {
  constexpr size_t kMaxInstances = 1 << 20;
  const auto& all = declared(side);
  const auto found = llvm::find_if(all, [&](const auto& entry) { return entry.name == port; });
  if (found == all.end() || found->arity != Arity::kDynamic || count > kMaxInstances) return false;
  const int declaration = static_cast<int>(found - all.begin());
  std::vector<GePort>& list = ports(side);
  std::erase_if(list, [&](const GePort& old) { return old.declaration == declaration; });
  std::vector<GePort> instances;
  for (int i = 0; i < count; ++i) {
    instances.push_back(
        {.name = fmt::format("{}{}", port, i), .declaration = declaration, .instance = i});
  }
  const auto place =
      position ? list.begin() + std::min(*position, list.size())
               : llvm::find_if(list, [&](const GePort& p) { return p.declaration > declaration; });
  list.insert(place, instances.begin(), instances.end());
  return true;
}

ge::TensorDesc GeOperator::Describe(PortSide side, size_t index) const {
  if (index >= ports(side).size()) return {};
  const GePort& port = ports(side)[index];
  if (port.desc) return *port.desc;
  if (port.source.op) return port.source.op->Describe(PortSide::kOutput, port.source.index);
  if (ge::Tensor value; ConstantValue(*this, value)) return value.GetTensorDesc();
  if (type == "Data" && !inputs.empty() && inputs[0].desc) return *inputs[0].desc;
  return {};
}

bool GeOperator::InputConstant(size_t index, ge::Tensor& data) const {
  if (index >= inputs.size()) return false;
  if (inputs[index].source.op) return ConstantValue(*inputs[index].source.op, data);
  const Tensor* known = constant_of ? constant_of(index) : nullptr;
  if (known == nullptr) return false;
  const Result<ge::Tensor> converted = ToGe(*known);
  if (converted.ok()) data = *converted;
  return converted.ok();
}

const ge::AttrValue* GeOperator::FindAttr(std::string_view attr) const {
  if (const auto set = attrs.find(attr); set != attrs.end()) return &set->second;
  const Attribute* hidden = hidden_attrs.Find(attr);
  if (hidden != nullptr && hidden->kind() == AttrKind::kTensor) {
    const Result<ge::Tensor> copy = ToGe(hidden->AsTensor());
    return copy.ok() ? &attrs.emplace(attr, *copy).first->second : nullptr;
  }
  const AttrDef* declaration = prototype.FindAttr(attr);
  if (declaration == nullptr || !declaration->default_value) return nullptr;
  const Result<ge::AttrValue> value = ToGe(*declaration->default_value, declaration->type());
  return value.ok() ? &defaults.emplace(attr, *value).first->second : nullptr;
}

void GeOperator::NoteMistake(std::string text) {
  if (mistake.empty()) mistake = std::move(text);
}

ge::Operator MakeGeOperator(const std::string& name, const OpDef& def) {
  const ge::Operator handle(name, def.name);
  GeOperator& op = *ge::HandleAccess::Of(handle);
  op.prototype = def;
  for (const PortSide side : {PortSide::kInput, PortSide::kOutput}) {
    for (int i = 0; i < def.ports(side).size(); ++i) {
      const PortDef& port = def.ports(side)[i];
      if (port.arity != Arity::kDynamic) op.ports(side).push_back({port.name, i});
    }
  }
  for (const PortDef& port : def.graphs)
    op.subgraphs[port.name].resize(port.arity != Arity::kDynamic);
  return handle;
}

void Connect(const GeOutput& source, const OperatorPtr& target, size_t input) {
  target->inputs[input].source = source;
  source.op->consumers.push_back(target);
}

// Refresh drops repeats, which spares a search here.
void GeGraph::Add(const OperatorPtr& op) { ops.push_back(op); }

void GeGraph::Refresh() {
  std::unordered_set<const GeOperator*> seen;
  std::erase_if(ops, [&](const OperatorPtr& op) { return !seen.insert(op.get()).second; });
  for (size_t i = 0; i < ops.size(); ++i) {
    const OperatorPtr op = ops[i];
    for (const OperatorPtr& producer : ProducersOf(*op)) {
      if (seen.insert(producer.get()).second) ops.push_back(producer);
    }
    for (const std::weak_ptr<GeOperator>& weak : op->consumers) {
      const OperatorPtr consumer = weak.lock();
      // It may have been connected elsewhere since.
      if (!consumer || seen.contains(consumer.get()) ||
          !llvm::is_contained(ProducersOf(*consumer), op)) {
        continue;
      }
      seen.insert(consumer.get());
      ops.push_back(consumer);
    }
  }
}

int64_t GeGraph::DataIndex(const GeOperator& data) const {
  int64_t index = 0;
  const auto set = data.attrs.find("index");
  if (set != data.attrs.end() && set->second.GetValue(index) == ge::GRAPH_SUCCESS) return index;
  const auto place =
      llvm::find_if(inputs, [&](const OperatorPtr& op) { return op.get() == &data; });
  return place == inputs.end() ? 0 : place - inputs.begin();
}

std::vector<GeOutput> ResultsOf(const GeGraph& graph) {
  if (!graph.outputs.empty()) return graph.outputs;
  std::vector<GeOutput> results;
  if (graph.net_output) {
    for (const GePort& port : graph.net_output->inputs) results.push_back(port.source);
    return results;
  }
  std::unordered_set<const GeOperator*> read;
  for (const OperatorPtr& op : graph.ops) {
    for (const GePort& port : op->inputs) read.insert(port.source.op.get());
  }
  for (const OperatorPtr& op : graph.ops) {
    if (read.contains(op.get()) || op->type == "Data") continue;
    for (int i = 0; i < op->outputs.size(); ++i) results.push_back({op, i});
  }
  return results;
}

}  // namespace openatc
