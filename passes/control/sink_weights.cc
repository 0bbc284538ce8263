// Moves a captured weight that folding has made a constant into the subgraphs that read it, where
// later passes can fold and pack it. A quantised weight takes its DequantizeLinear along.
#include <cstdint>
#include <iterator>
#include <vector>

#include "passes/quantize/byte_tensors.h"
#include "passes/survey.h"
#include "register/definition/infer.h"

namespace openatc {
namespace {

// Captures are the last inputs, both of a node and of its subgraphs.
int64_t NumCaptures(const Node& node) {
  if (node.Is("If")) return node.num_inputs() - 1;
  if (node.Is("Loop")) return node.num_inputs() - 2 - node.attrs.Int("num_carried");
  if (node.Is("SequenceMap")) return node.attrs.Int("num_captures");
  if (!node.Is("Scan")) return 0;
  return node.num_inputs() - node.attrs.Int("num_carried") -
         std::ssize(node.attrs.Ints("scan_input_axes"));
}

Result<Value*> CopyInto(Graph& inner, const Value& weight, const std::string& name) {
  const Node* dequantize = DequantizerOfConstants(&weight);
  if (dequantize == nullptr) return inner.AddConstant(*weight.constant(), name);
  std::vector<Value*> inputs;
  for (const Value* v : dequantize->inputs()) {
    inputs.push_back(v != nullptr ? inner.AddConstant(*v->constant()) : nullptr);
  }
  Node* copy = inner.AddNode(OpSet::kBuiltin, dequantize->op(), inputs, 1,
                             inner.nodes().empty() ? nullptr : &inner.nodes().front());
  copy->name = dequantize->name;
  copy->origin = dequantize->origin;
  copy->attrs = dequantize->attrs;
  RETURN_IF_ERROR(InferNode(*copy));
  return copy->output();
}

// Returns whether the capture was a weight.
Result<bool> SinkCapture(Graph& graph, Node& node, int from_end) {
  const int index = node.num_inputs() - from_end;
  const Value* weight = node.input(index);
  const Node* dequantize = DequantizerOfConstants(weight);
  const Tensor* stored = (dequantize != nullptr ? dequantize->input(0) : weight)->constant();
  // A small constant may decide shapes, and make a branch that is never taken fail to compile.
  if (stored == nullptr || stored->size() <= kMaxTrackedElements) return false;

  // The input stays, but holds next to nothing.
  const Tensor stand_in = Tensor::Scalar(DType::kBool, 0);
  for (const Subgraph& subgraph : node.subgraphs) {
    Graph& inner = *subgraph.graph;
    Value* input = inner.inputs()[inner.inputs().size() - from_end];
    ASSIGN_OR_RETURN(Value * copy, CopyInto(inner, *weight, input->name));
    inner.ReplaceAllUses(input, copy);
    input->type = Type::Of(stand_in);
  }
  node.SetInput(index, graph.AddConstant(stand_in));
  return true;
}

Result<bool> SinkWeights(Graph& graph, const GraphSurvey& survey, const PassOptions& options) {
  bool has_sunk = false;
  for (Node* node : survey.parents()) {
    for (int from_end = 1; from_end <= NumCaptures(*node); ++from_end) {
      ASSIGN_OR_RETURN(const bool is_weight, SinkCapture(graph, *node, from_end));
      has_sunk |= is_weight;
    }
    // The driver has been through these already, before they had the weights.
    for (const Subgraph& subgraph : node->subgraphs) {
      RETURN_IF_ERROR(SinkWeights(*subgraph.graph, GraphSurvey(*subgraph.graph), options).status());
    }
  }
  return has_sunk;
}

const PassRegistration kPass("sink-weights", SinkWeights);

}  // namespace
}  // namespace openatc
