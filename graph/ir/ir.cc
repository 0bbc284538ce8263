#include "graph/ir/ir.h"

#include <llvm/ADT/DenseMap.h>

#include <utility>

#include "base/printable.h"
#include "base/quote.h"
#include "graph/ir/fetch_ahead.h"

namespace openatc {
namespace {

void DeleteNodes(llvm::simple_ilist<Node>& nodes) {
  nodes.clearAndDispose([](Node* node) { delete node; });
}

}  // namespace

Node* Value::ProducerIf(std::string_view op) const {
  return producer_ != nullptr && output_index_ == 0 && producer_->Is(op) ? producer_ : nullptr;
}

Node::Node(OpSet set, std::string_view op) : set_(set), op_(op) {}

Node::~Node() {
  for (const Value* output : outputs_) delete output;
}

void Node::SetInput(int index, Value* value) {
  if (index >= num_inputs()) {
    inputs_.resize(index + 1);
    use_positions_.resize(index + 1);
  }
  if (Value* old = inputs_[index]) {
    const Use last = old->uses_.back();
    old->uses_[use_positions_[index]] = last;
    last.node->use_positions_[last.index] = use_positions_[index];
    old->uses_.pop_back();
  }
  inputs_[index] = value;
  if (value != nullptr) {
    use_positions_[index] = static_cast<int>(value->uses_.size());
    value->uses_.push_back({this, index});
  }
}

std::string Node::Describe() const {
  const std::string what = Printable(origin.empty() ? op_ : origin);
  if (!name.empty()) return fmt::format("node {} ({})", Quote(name), what);
  if (outputs_.empty() || outputs_[0]->name.empty()) return fmt::format("a node ({})", what);
  return fmt::format("the node that makes {} ({})", Quote(outputs_[0]->name), what);
}

Graph::Graph() = default;

Graph::~Graph() {
  DeleteNodes(nodes_);
  DeleteNodes(erased_);
  for (const Value* input : inputs_) delete input;
  for (const Value* constant : constants_) delete constant;
}

Value* Graph::AddInput(std::string input_name, Type type) {
  Value* value = inputs_.emplace_back(new Value);
  value->name = std::move(input_name);
  value->type = std::move(type);
  return value;
}

Value* Graph::AddConstant(Tensor tensor, std::string constant_name) {
  Value* value = constants_.emplace_back(new Value);
  value->name = std::move(constant_name);
  value->type = Type::Of(tensor);
  value->constant_ = std::move(tensor);
  return value;
}

Node* Graph::AddNode(OpSet set, std::string_view op, ArrayRef<Value*> inputs, int num_outputs,
                     Node* before) {
  auto* node = new Node(set, op);
  nodes_.insert(before != nullptr && !before->is_erased_ ? before->getIterator() : nodes_.end(),
                *node);
  for (size_t i = 0; i < inputs.size(); ++i) node->SetInput(static_cast<int>(i), inputs[i]);
  for (int i = 0; i < num_outputs; ++i) {
    Value* output = node->outputs_.emplace_back(new Value);
    output->producer_ = node;
    output->output_index_ = i;
  }
  return node;
}

void Graph::AddOutput(std::string output_name, Value* value) {
  value->output_slots_.push_back(static_cast<int>(outputs_.size()));
  outputs_.push_back(value);
  output_names_.push_back(std::move(output_name));
}

void Graph::SetOutput(int index, Value* value) {
  std::erase(outputs_[index]->output_slots_, index);
  outputs_[index] = value;
  value->output_slots_.push_back(index);
}

void Graph::ReplaceAllUses(Value* old_value, Value* new_value) {
  if (old_value == new_value) return;
  if (new_value->source.name.empty()) new_value->source = old_value->source;
  while (!old_value->uses_.empty()) {
    const Use use = old_value->uses_.back();
    use.node->SetInput(use.index, new_value);
  }
  for (const int slot : std::exchange(old_value->output_slots_, {})) {
    outputs_[slot] = new_value;
    new_value->output_slots_.push_back(slot);
  }
}

void Graph::Erase(Node* node) {
  CHECK_THAT(!node->is_erased_);
  for (const Value* output : node->outputs_) CHECK_THAT(output->IsUnused());
  for (int i = 0; i < node->num_inputs(); ++i) node->SetInput(i, nullptr);
  node->is_erased_ = true;
  nodes_.remove(*node);
  erased_.push_back(*node);
}

void Graph::ReleaseIfUnused(Value* value) {
  if (value->IsUnused()) value->constant_ = Tensor();
}

void Graph::Compact() {
  DeleteNodes(erased_);
  std::erase_if(constants_, [](const Value* constant) {
    if (!constant->IsUnused()) return false;
    delete constant;
    return true;
  });
}

Status Graph::SortNodes() {
  enum class Mark : uint8_t { kNew, kOnPath, kPlaced };
  llvm::DenseMap<const Node*, Mark> marks;
  std::vector<Node*> order;
  bool is_sorted = true;
  // Depth first, on a stack of our own: a graph may be longer than the call stack.
  std::vector<std::pair<Node*, int>> path;
  for (Node& start : nodes_) {
    FetchAhead(start.getIterator(), nodes_.end());
    if (marks.try_emplace(&start, Mark::kOnPath).second) path.emplace_back(&start, 0);
    while (!path.empty()) {
      auto& [node, next_input] = path.back();
      if (next_input == node->num_inputs()) {
        marks[node] = Mark::kPlaced;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const Value* input = node->input(next_input++);
      if (input == nullptr || input->producer() == nullptr) continue;
      CHECK_THAT(!input->producer()->is_erased());
      Mark& mark = marks[input->producer()];
      if (mark == Mark::kOnPath) {
        return Invalid("it depends on its own output")
            .At(node->Describe())
            .Fix("break the cycle; repetition belongs in a Loop");
      }
      if (mark == Mark::kNew) {
        mark = Mark::kOnPath;
        is_sorted = false;
        path.emplace_back(input->producer(), 0);
      }
    }
  }
  if (is_sorted) return OkStatus();
  nodes_.clear();
  for (Node* node : order) nodes_.push_back(*node);
  return OkStatus();
}

}  // namespace openatc
