// ge::Graph and ge::GNode.
#include "graph/graph.h"

#include "plugin/ge/handles.h"

namespace ge {
namespace {

using openatc::GeGraph;
using openatc::GeOperator;
using openatc::PortSide;
using ImplPtr = std::shared_ptr<GeOperator>;

graphStatus StatusOf(bool succeeded) { return succeeded ? GRAPH_SUCCESS : GRAPH_FAILED; }

bool HasPort(const GeOperator& op, PortSide side, int32_t index) {
  return index >= 0 && index < op.ports(side).size();
}

GNodePtr NodeOf(const ImplPtr& op) { return std::make_shared<GNode>(HandleAccess::WrapNode(op)); }

// Each once, and some perhaps no longer connected.
std::vector<ImplPtr> ConsumersOf(const GeOperator& op) {
  std::vector<ImplPtr> consumers;
  for (const std::weak_ptr<GeOperator>& weak : op.consumers) {
    const ImplPtr consumer = weak.lock();
    if (consumer && !llvm::is_contained(consumers, consumer)) consumers.push_back(consumer);
  }
  return consumers;
}

const std::vector<ImplPtr>& OperatorsOf(GeGraph& graph) {
  graph.Refresh();
  return graph.ops;
}

// Also from the subgraphs that show the IR, whose builders give one graph each time.
bool EraseOperator(GeGraph& graph, const ImplPtr& op) {
  std::erase(graph.inputs, op);
  bool was_there = std::erase(graph.ops, op) != 0;
  for (const ImplPtr& parent : graph.ops) {
    if (!parent->is_ir_op) continue;
    for (const auto& [name, builders] : parent->subgraphs) {
      was_there |= EraseOperator(HandleAccess::Of(builders[0]()), op);
    }
  }
  return was_there;
}

}  // namespace

graphStatus GNode::GetInputDesc(int32_t index, TensorDesc& desc) const {
  if (!HasPort(*HandleAccess::Of(op_), PortSide::kInput, index)) return GRAPH_PARAM_INVALID;
  desc = op_.GetInputDesc(index);
  return GRAPH_SUCCESS;
}

graphStatus GNode::GetOutputDesc(int32_t index, TensorDesc& desc) const {
  if (!HasPort(*HandleAccess::Of(op_), PortSide::kOutput, index)) return GRAPH_PARAM_INVALID;
  desc = op_.GetOutputDesc(index);
  return GRAPH_SUCCESS;
}

graphStatus GNode::UpdateInputDesc(int32_t index, const TensorDesc& desc) {
  return op_.UpdateInputDesc(index, desc);
}

graphStatus GNode::UpdateOutputDesc(int32_t index, const TensorDesc& desc) {
  return op_.UpdateOutputDesc(index, desc);
}

graphStatus GNode::GetInputConstData(int32_t index, Tensor& data) const {
  return StatusOf(HandleAccess::Of(op_)->InputConstant(index, data));
}

graphStatus GNode::SetAttr(NameRef name, const AttrValue& value) const {
  Operator(op_).SetAttr(name, value);
  return GRAPH_SUCCESS;
}

std::pair<GNodePtr, int32_t> GNode::GetInDataNodesAndPortIndexs(int32_t index) const {
  const GeOperator& op = *HandleAccess::Of(op_);
  if (!HasPort(op, PortSide::kInput, index) || !op.inputs[index].source.op) return {nullptr, -1};
  return {NodeOf(op.inputs[index].source.op), op.inputs[index].source.index};
}

std::vector<std::pair<GNodePtr, int32_t>> GNode::GetOutDataNodesAndPortIndexs(int32_t index) const {
  const ImplPtr& op = HandleAccess::Of(op_);
  std::vector<std::pair<GNodePtr, int32_t>> readers;
  for (const ImplPtr& consumer : ConsumersOf(*op)) {
    for (int32_t i = 0; i < consumer->inputs.size(); ++i) {
      const openatc::GeOutput& source = consumer->inputs[i].source;
      if (source.op == op && source.index == index) readers.emplace_back(NodeOf(consumer), i);
    }
  }
  return readers;
}

std::vector<GNodePtr> GNode::GetInControlNodes() const {
  std::vector<GNodePtr> nodes;
  for (const ImplPtr& op : HandleAccess::Of(op_)->control_inputs) nodes.push_back(NodeOf(op));
  return nodes;
}

std::vector<GNodePtr> GNode::GetOutControlNodes() const {
  const ImplPtr& op = HandleAccess::Of(op_);
  std::vector<GNodePtr> nodes;
  for (const ImplPtr& consumer : ConsumersOf(*op)) {
    if (llvm::is_contained(consumer->control_inputs, op)) nodes.push_back(NodeOf(consumer));
  }
  return nodes;
}

Graph::Graph() : impl_(std::make_shared<GeGraph>()) {}

Graph::Graph(NameRef name) : Graph() { impl_->name = name.c_str(); }

graphStatus Graph::GetName(AscendString& name) const {
  name = AscendString(impl_->name);
  return GRAPH_SUCCESS;
}

bool Graph::IsValid() const { return !impl_->ops.empty(); }

Graph& Graph::SetInputs(const std::vector<Operator>& inputs) {
  impl_->inputs.clear();
  for (const Operator& input : inputs) {
    impl_->inputs.push_back(HandleAccess::Of(input));
    impl_->Add(impl_->inputs.back());
  }
  // The caller's handles may be all that keeps the consumers alive.
  impl_->Refresh();
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<Operator>& outputs) {
  std::vector<std::pair<Operator, std::vector<size_t>>> whole;
  whole.reserve(outputs.size());
  for (const Operator& output : outputs) whole.emplace_back(output, std::vector<size_t>());
  return SetOutputs(whole);
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs) {
  impl_->outputs.clear();
  for (const auto& [handle, indices] : outputs) {
    const ImplPtr& op = HandleAccess::Of(handle);
    impl_->Add(op);
    for (size_t i = 0; i < (indices.empty() ? op->outputs.size() : indices.size()); ++i) {
      const size_t index = indices.empty() ? i : indices[i];
      if (index < op->outputs.size()) {
        impl_->outputs.push_back({op, static_cast<int>(index)});
      } else {
        impl_->mistake = fmt::format("SetOutputs names an output that the {} \"{}\" does not have",
                                     op->type, op->name);
      }
    }
  }
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs) {
  std::vector<std::pair<Operator, std::vector<size_t>>> numbered;
  for (const auto& [op, port] : outputs) {
    std::vector<size_t>& indices = numbered.emplace_back(op, std::vector<size_t>()).second;
    if (port.GetLength() == 0) continue;
    indices.push_back(HandleAccess::Of(op)->FindPort(PortSide::kOutput, port.GetString()));
  }
  return SetOutputs(numbered);
}

graphStatus Graph::AddOp(const Operator& op) {
  if (op.IsEmpty()) return GRAPH_FAILED;
  impl_->Add(HandleAccess::Of(op));
  return GRAPH_SUCCESS;
}

GNode Graph::AddNodeByOp(const Operator& op) {
  AddOp(op);
  return HandleAccess::WrapNode(HandleAccess::Of(op));
}

graphStatus Graph::FindOpByName(NameRef name, Operator& op) const {
  for (const ImplPtr& candidate : OperatorsOf(*impl_)) {
    if (candidate->name != name.c_str()) continue;
    op = HandleAccess::Wrap(candidate);
    return GRAPH_SUCCESS;
  }
  return GRAPH_FAILED;
}

graphStatus Graph::FindOpByType(NameRef type, std::vector<Operator>& ops) const {
  for (const ImplPtr& op : OperatorsOf(*impl_)) {
    if (op->type == type.c_str()) ops.push_back(HandleAccess::Wrap(op));
  }
  return GRAPH_SUCCESS;
}

graphStatus Graph::GetAllOpName(std::vector<AscendString>& names) const {
  for (const ImplPtr& op : OperatorsOf(*impl_)) names.emplace_back(op->name);
  return GRAPH_SUCCESS;
}

std::vector<GNode> Graph::GetDirectNode() const {
  std::vector<GNode> nodes;
  for (const ImplPtr& op : OperatorsOf(*impl_)) nodes.push_back(HandleAccess::WrapNode(op));
  return nodes;
}

std::vector<GNode> Graph::GetAllNodes() const {
  std::vector<GNode> nodes = GetDirectNode();
  for (const ImplPtr& op : impl_->ops) {
    for (auto& [name, builders] : op->subgraphs) {
      for (SubgraphBuilder& builder : builders) {
        if (!builder) continue;
        // Built once from here on, so that changes to these nodes last.
        const Graph subgraph = builder();
        builder = [subgraph] { return subgraph; };
        for (const GNode& node : subgraph.GetAllNodes()) {
          // An edit in a subgraph that goes through this graph brings its nodes here too.
          if (!llvm::is_contained(impl_->ops, HandleAccess::Of(node))) nodes.push_back(node);
        }
      }
    }
  }
  return nodes;
}

graphStatus Graph::RemoveNode(GNode& node) {
  const ImplPtr& op = HandleAccess::Of(node);
  if (!llvm::is_contained(impl_->ops, op)) impl_->Refresh();
  if (!EraseOperator(*impl_, op)) return GRAPH_FAILED;
  for (const ImplPtr& consumer : ConsumersOf(*op)) {
    std::erase(consumer->control_inputs, op);
    for (openatc::GePort& port : consumer->inputs) {
      if (port.source.op == op) port.source = {};
    }
  }
  for (openatc::GePort& port : op->inputs) port.source = {};
  op->control_inputs.clear();
  return GRAPH_SUCCESS;
}

graphStatus Graph::AddDataEdge(GNode& source, int32_t output, GNode& target, int32_t input) {
  const ImplPtr& from = HandleAccess::Of(source);
  const ImplPtr& to = HandleAccess::Of(target);
  if (!HasPort(*from, PortSide::kOutput, output) || !HasPort(*to, PortSide::kInput, input) ||
      to->inputs[input].source.op) {
    return GRAPH_FAILED;
  }
  openatc::Connect({from, output}, to, input);
  return GRAPH_SUCCESS;
}

graphStatus Graph::AddControlEdge(GNode& source, GNode& target) {
  HandleAccess::Wrap(HandleAccess::Of(target))
      .AddControlInput(HandleAccess::Wrap(HandleAccess::Of(source)));
  return GRAPH_SUCCESS;
}

graphStatus Graph::RemoveEdge(GNode& source, int32_t output, GNode& target, int32_t input) {
  const ImplPtr& from = HandleAccess::Of(source);
  GeOperator& to = *HandleAccess::Of(target);
  if (output == -1 && input == -1) return StatusOf(std::erase(to.control_inputs, from) != 0);
  if (!HasPort(to, PortSide::kInput, input)) return GRAPH_FAILED;
  openatc::GeOutput& edge = to.inputs[input].source;
  if (edge.op != from || edge.index != output) return GRAPH_FAILED;
  edge = {};
  return GRAPH_SUCCESS;
}

}  // namespace ge
