// A second graph, to change or to run while the first stays as it is.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <memory>

#include "graph/ir/ir.h"

namespace openatc {

using ValueMap = llvm::DenseMap<const Value*, Value*>;

// Constants share their data. `copies` gains the copy of each value, those of subgraphs included.
std::unique_ptr<Graph> CopyGraph(const Graph& graph, ValueMap& copies);

// Gives `copy` the constants that `graph` uses.
void CopyConstants(const Graph& graph, Graph& copy, ValueMap& copies);

// Appends a node like this one, on other inputs.
Node* CopyNode(const Node& node, ArrayRef<Value*> inputs, Graph& graph, ValueMap& copies);

}  // namespace openatc
