// What passes ask of a graph again and again. On a large graph a walk over the nodes costs more
// than most passes do, so it is made once after each change.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <string_view>
#include <vector>

#include "graph/ir/ir.h"
#include "passes/provenance.h"

namespace openatc {

class GraphSurvey {
 public:
  GraphSurvey() = default;
  explicit GraphSurvey(Graph& graph) {
    for (Node& node : graph.nodes()) Add(node);
  }

  // In the graph's order.
  void Add(Node& node) {
    if (node.set() == OpSet::kBuiltin) positions_[node.op()].push_back(nodes_.size());
    nodes_.push_back(&node);
    if (!node.subgraphs.empty()) parents_.push_back(&node);
    history_.Note(node);
  }

  ArrayRef<Node*> nodes() const { return nodes_; }
  // Where in nodes() a built-in operator is.
  ArrayRef<size_t> PositionsOf(std::string_view op) const {
    const auto found = positions_.find(op);
    return found == positions_.end() ? ArrayRef<size_t>() : ArrayRef<size_t>(found->second);
  }
  // The nodes that have subgraphs.
  ArrayRef<Node*> parents() const { return parents_; }
  const FusionHistory& history() const { return history_; }

 private:
  std::vector<Node*> nodes_;
  llvm::StringMap<std::vector<size_t>> positions_;
  std::vector<Node*> parents_;
  FusionHistory history_;
};

}  // namespace openatc
