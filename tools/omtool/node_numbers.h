#pragma once

#include <llvm/ADT/STLExtras.h>

#include <vector>

#include "graph/ir/ir.h"

namespace openatc::omtool {

// The nodes of a graph and its subgraphs. A trace knows them by their index here, since names
// repeat.
inline std::vector<const Node*> NumberNodes(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    nodes.push_back(&node);
    for (const Subgraph& subgraph : node.subgraphs)
      llvm::append_range(nodes, NumberNodes(*subgraph.graph));
  }
  return nodes;
}

}  // namespace openatc::omtool
