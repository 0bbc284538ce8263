// Named transformations of a graph. atc/pipeline.cc lists them in the order in which they run.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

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

class GraphSurvey;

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

// Sees one graph, whose types are up to date, and returns whether it has changed it. If so, it may
// leave dead or misordered nodes behind. If not, the clean-up is spared, which on a large graph
// costs more than most passes.
using PassFunction = std::function<Result<bool>(Graph&, const GraphSurvey&, const PassOptions&)>;

// Most passes are made of Patterns (passes/rewriter.h).
struct PassRegistration {
  PassRegistration(std::string_view name, PassFunction run);
};

// Runs a pass on a graph and on each of its subgraphs, cleans up, and verifies the result. `survey`
// is the graph's, and is kept so.
Status RunPass(std::string_view name, Graph& graph, GraphSurvey& survey,
               const PassOptions& options);

// Drops dead nodes, and restores the order and types of the others, as after a pass.
Status CleanUpGraph(Graph& graph, GraphSurvey& survey);

std::vector<std::string> ListPasses();

// No graph output depends on the node. Such a node never runs, even if it is a custom operator.
bool IsDead(const Node& node);
// `visit` first sees each node, dead or not, from the last to the first.
void EraseDeadNodes(Graph& graph, llvm::function_ref<void(const Node&)> visit = nullptr);

}  // namespace openatc
