// Replaces Relu(Add(a, b)) by AddRelu(a, b).
#include <algorithm>
#include <vector>

#include "graph/operator_factory.h"
#include "register/register_pass.h"

namespace {

bool HasType(const ge::GNode& node, const char* wanted) {
  ge::AscendString type;
  return node.GetType(type) == ge::GRAPH_SUCCESS && type == wanted;
}

// AddRelu takes floats, and does not broadcast. Two dims of -1 might differ.
bool HasEqualFloatInputs(const ge::GNode& add) {
  ge::TensorDesc a;
  ge::TensorDesc b;
  add.GetInputDesc(0, a);
  add.GetInputDesc(1, b);
  const std::vector<int64_t> dims = a.GetShape().GetDims();
  return a.GetDataType() == ge::DT_FLOAT && dims == b.GetShape().GetDims() &&
         std::all_of(dims.begin(), dims.end(), [](int64_t dim) { return dim >= 0; });
}

bool Fuse(ge::Graph& graph, ge::GNode& add, ge::GNode& relu) {
  ge::AscendString name;
  relu.GetName(name);
  ge::GNode fused =
      graph.AddNodeByOp(ge::OperatorFactory::CreateOperator(name.GetString(), "AddRelu"));
  for (int32_t i = 0; i < 2; ++i) {
    const auto source = add.GetInDataNodesAndPortIndexs(i);
    if (graph.AddDataEdge(*source.first, source.second, fused, i) != ge::SUCCESS) return false;
  }
  // The NetOutput is among the readers where the Relu gives an output of the model.
  const auto readers = relu.GetOutDataNodesAndPortIndexs(0);
  if (graph.RemoveNode(relu) != ge::SUCCESS || graph.RemoveNode(add) != ge::SUCCESS) return false;
  for (const auto& reader : readers) {
    if (graph.AddDataEdge(fused, 0, *reader.first, reader.second) != ge::SUCCESS) return false;
  }
  return true;
}

ge::Status FuseAddRelu(ge::GraphPtr& graph) {
  for (ge::GNode& node : graph->GetAllNodes()) {
    if (!HasType(node, "Relu")) continue;
    const ge::GNodePtr add = node.GetInDataNodesAndPortIndexs(0).first;
    const bool matches = HasType(*add, "Add") && HasEqualFloatInputs(*add) &&
                         add->GetOutDataNodesAndPortIndexs(0).size() == 1;
    if (matches && !Fuse(*graph, *add, node)) return ge::FAILED;
  }
  return ge::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_PASS("FuseAddRelu").CustomPassFn(FuseAddRelu).Priority(10);
