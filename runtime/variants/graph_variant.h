// A private copy of a model's graph, rewritten for one way of calling it. It shares the weights.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/ir.h"

namespace openatc {

struct GraphVariant {
  const Graph* model = nullptr;
  // It begins with the model's inputs, and has no outputs until KeepOutputs.
  std::unique_ptr<Graph> graph;
  std::vector<Value*> results;  // what each output of the model is here
  // Nodes that are there for what they do, and not for their outputs.
  llvm::DenseSet<const Node*> effects;
  // As in a Schedule.
  llvm::DenseMap<const Node*, int> overwritten_inputs;
  std::vector<std::string> open_dims;
};

// A bool input of the model whose value is known.
struct KnownFlag {
  int input;
  bool value;
};

// Each If that `flag` decides is replaced by its branch.
GraphVariant CopyForVariant(const Graph& model, std::optional<KnownFlag> flag = std::nullopt);

// Gives the graph these outputs of the model, and erases what only the others need.
void KeepOutputs(GraphVariant& variant, ArrayRef<int> outputs);

}  // namespace openatc
