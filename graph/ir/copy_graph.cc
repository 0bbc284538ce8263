#include "graph/ir/copy_graph.h"

#include <vector>

namespace openatc {
namespace {

void Pair(const Value* value, Value* copy, ValueMap& copies) {
  copy->name = value->name;
  copy->type = value->type;
  copy->source = value->source;
  copies[value] = copy;
}

}  // namespace

Node* CopyNode(const Node& node, ArrayRef<Value*> inputs, Graph& graph, ValueMap& copies) {
  Node* copy = graph.AddNode(node.set(), node.op(), inputs, node.num_outputs());
  copy->def = node.def;
  copy->name = node.name;
  copy->origin = node.origin;
  copy->fused_from = node.fused_from;
  copy->device = node.device;
  copy->attrs = node.attrs;
  for (const Subgraph& subgraph : node.subgraphs) {
    copy->subgraphs.push_back({subgraph.name, CopyGraph(*subgraph.graph, copies)});
  }
  for (int i = 0; i < node.num_outputs(); ++i) Pair(node.output(i), copy->output(i), copies);
  return copy;
}

void CopyConstants(const Graph& graph, Graph& copy, ValueMap& copies) {
  for (const Value* value : graph.constants()) {
    if (!value->IsUnused()) Pair(value, copy.AddConstant(*value->constant()), copies);
  }
}

std::unique_ptr<Graph> CopyGraph(const Graph& graph, ValueMap& copies) {
  auto copy = std::make_unique<Graph>();
  copy->name = graph.name;
  for (const Value* input : graph.inputs()) Pair(input, copy->AddInput("", Type()), copies);
  CopyConstants(graph, *copy, copies);
  for (const Node& node : graph.nodes()) {
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(copies.lookup(input));
    CopyNode(node, inputs, *copy, copies);
  }
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    copy->AddOutput(graph.output_name(i), copies.lookup(graph.outputs()[i]));
  }
  return copy;
}

}  // namespace openatc
