// Moves a captured weight that folding has made a constant into the subgraphs that read it, where
// later passes can fold and pack it.
#include <cstdint>
#include <iterator>

#include "passes/pass.h"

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

void SinkCapture(Graph& graph, Node& node, int from_end) {
  const int index = node.num_inputs() - from_end;
  const Tensor* weight = node.input(index)->constant();
  // A small constant may decide shapes, and make a branch that is never taken fail to compile.
  if (weight == nullptr || weight->size() <= kMaxTrackedElements) return;

  // The input stays, but holds next to nothing.
  const Tensor stand_in = Tensor::Scalar(DType::kBool, 0);
  for (const Subgraph& subgraph : node.subgraphs) {
    Graph& inner = *subgraph.graph;
    Value* input = inner.inputs()[inner.inputs().size() - from_end];
    inner.ReplaceAllUses(input, inner.AddConstant(*weight, input->name));
    input->type = Type::Of(stand_in);
  }
  node.SetInput(index, graph.AddConstant(stand_in));
}

Status SinkWeights(Graph& graph, const PassOptions& options) {
  for (Node& node : graph.nodes()) {
    for (int from_end = 1; from_end <= NumCaptures(node); ++from_end) {
      SinkCapture(graph, node, from_end);
    }
    // The driver has been through these already, before they had the weights.
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(SinkWeights(*subgraph.graph, options));
    }
  }
  return OkStatus();
}

const PassRegistration kPass("sink-weights", SinkWeights);

}  // namespace
}  // namespace openatc
