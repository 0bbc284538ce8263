// Named transformations of a graph. atc/pipeline.cc lists them in the order in which they run.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "graph/shapes/dim_hints.h"

namespace openatc {

enum class Precision : uint8_t { kF32, kBf16, kInt8 };

using NodeNames = std::set<std::string, std::less<>>;

struct PassOptions {
  // Whether the node is one of `pinned`, or has taken over the work of one.
  bool IsPinned(const Node& node) const;
  // The arithmetic for the products of a float node.
  Precision PrecisionOf(const Node& node) const {
    return IsPinned(node) ? Precision::kF32 : precision;
  }

  bool strict_math = false;
  DimHints hints;
  // Told of each pattern that fires or refuses.
  std::function<void(std::string_view)> trace;
  Precision precision = Precision::kF32;
  bool full_range_weights = false;
  NodeNames pinned;  // the source nodes that stay in float
};

// Sees one graph, whose types are up to date. It may leave dead or misordered nodes behind.
using PassFunction = std::function<Status(Graph&, const PassOptions&)>;

struct PassRegistration {
  PassRegistration(std::string_view name, PassFunction run);
};

// Runs a pass on a graph and on each of its subgraphs. Then it drops dead nodes, restores their
// order and types, and verifies the result.
Status RunPass(std::string_view name, Graph& graph, const PassOptions& options);

std::vector<std::string> ListPasses();

// No graph output depends on the node. Such a node never runs, even if it is a custom operator.
bool IsDead(const Node& node);
void EraseDeadNodes(Graph& graph);

}  // namespace openatc
