#include "passes/pass.h"

#include <map>
#include <utility>

#include "graph/quote.h"
#include "graph/verify.h"
#include "passes/provenance.h"
#include "register/infer.h"

namespace openatc {
namespace {

// Filled while the library loads, and only read afterwards.
std::map<std::string, PassFunction, std::less<>>& Passes() {
  static auto& passes = *new std::map<std::string, PassFunction, std::less<>>;
  return passes;
}

Status RunOn(const PassFunction& run, Graph& graph, const PassOptions& options) {
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(RunOn(run, *subgraph.graph, options).At(node.Describe()));
    }
  }
  const FusionHistory history(graph);
  RETURN_IF_ERROR(run(graph, options));
  RETURN_IF_ERROR(graph.SortNodes());
  TraceSourcesThroughTransposes(graph);
  EraseDeadNodes(graph);
  history.Restore(graph);
  for (Node& node : graph.nodes()) RETURN_IF_ERROR(InferNode(node));
  return OkStatus();
}

}  // namespace

bool PassOptions::IsPinned(const Node& node) const {
  const auto is_listed = [this](const std::string& name) { return pinned.contains(name); };
  return is_listed(node.name) || llvm::any_of(node.fused_from, is_listed);
}

PassRegistration::PassRegistration(std::string_view name, PassFunction run) {
  CHECK_THAT(Passes().emplace(name, std::move(run)).second);
}

Status RunPass(std::string_view name, Graph& graph, const PassOptions& options) {
  const auto found = Passes().find(name);
  if (found == Passes().end()) return Invalid("there is no pass {}", Quote(name));
  RETURN_IF_ERROR(RunOn(found->second, graph, options));
  return Verify(graph).At(fmt::format("after pass {}", name));
}

std::vector<std::string> ListPasses() {
  std::vector<std::string> names;
  for (const auto& entry : Passes()) names.push_back(entry.first);
  return names;
}

bool IsDead(const Node& node) {
  // A node without outputs is there for its effect, such as a check.
  if (node.num_outputs() == 0) return false;
  return llvm::all_of(node.outputs(), [](const Value* output) { return output->IsUnused(); });
}

void EraseDeadNodes(Graph& graph) {
  for (auto next = graph.nodes().rbegin(); next != graph.nodes().rend();) {
    Node& node = *next++;
    if (IsDead(node)) graph.Erase(&node);
  }
  graph.Compact();
}

}  // namespace openatc
