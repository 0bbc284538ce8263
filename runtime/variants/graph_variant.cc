#include "runtime/variants/graph_variant.h"

#include <llvm/ADT/STLExtras.h>

#include <functional>

#include "graph/ir/copy_graph.h"
#include "register/definition/op_def.h"
#include "register/definition/traced_shapes.h"

namespace openatc {
namespace {

bool IsUnread(const Node& node) {
  return llvm::all_of(node.outputs(), std::mem_fn(&Value::IsUnused));
}

const Value* BehindViews(const Value* value) {
  while (value->producer() != nullptr && value->producer()->def->is_view) {
    value = value->producer()->input(0);
  }
  return value;
}

// `copies` has the graph's inputs.
void CopyBody(const Graph& graph, std::optional<KnownFlag> flag, GraphVariant& variant,
              ValueMap& copies) {
  CopyConstants(graph, *variant.graph, copies);
  for (const Node& node : graph.nodes()) {
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(copies.lookup(input));
    const Graph* branch = nullptr;
    if (flag && node.Is("If") && node.subgraphs.size() == 2 &&
        BehindViews(inputs[0]) == variant.graph->inputs()[flag->input]) {
      branch = node.subgraphs[flag->value ? 0 : 1].graph.get();
    }
    // A malformed If is left for its rule to refuse.
    if (branch == nullptr || branch->inputs().size() + 1 != inputs.size() ||
        branch->outputs().size() != node.outputs().size()) {
      const Node* copy = CopyNode(node, inputs, *variant.graph, copies);
      if (IsUnread(node)) variant.effects.insert(copy);
      continue;
    }
    for (size_t i = 1; i < inputs.size(); ++i) copies[branch->inputs()[i - 1]] = inputs[i];
    CopyBody(*branch, flag, variant, copies);
    for (int i = 0; i < node.num_outputs(); ++i) {
      Value* result = copies.lookup(branch->outputs()[i]);
      copies[node.output(i)] = result;
    }
  }
}

}  // namespace

GraphVariant CopyForVariant(const Graph& model, std::optional<KnownFlag> flag) {
  GraphVariant variant;
  variant.model = &model;
  variant.graph = std::make_unique<Graph>();
  ValueMap copies;
  for (const Value* input : model.inputs()) {
    copies[input] = variant.graph->AddInput(input->name, input->type);
  }
  CopyBody(model, flag, variant, copies);
  for (const Value* output : model.outputs()) variant.results.push_back(copies.lookup(output));
  return variant;
}

void KeepOutputs(GraphVariant& variant, ArrayRef<int> outputs) {
  Graph& graph = *variant.graph;
  for (const int i : outputs) graph.AddOutput(variant.model->output_name(i), variant.results[i]);
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  for (Node* node : llvm::reverse(nodes)) {
    if (IsUnread(*node) && !variant.effects.contains(node) && !HasShapesToCheck(*node)) {
      graph.Erase(node);
    }
  }
}

}  // namespace openatc
