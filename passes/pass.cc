#include "passes/pass.h"

#include <map>
#include <utility>

#include "graph/quote.h"
#include "graph/verify.h"
#include "passes/pass_table.h"
#include "passes/provenance.h"
#include "register/infer.h"

namespace openatc {
namespace {

// Filled while the library loads, and only read afterwards.
std::map<std::string, ReportingPass, std::less<>>& Passes() {
  static auto& passes = *new std::map<std::string, ReportingPass, std::less<>>;
  return passes;
}

// Returns whether the graph, or one within it, has changed.
Result<bool> RunOn(const ReportingPass& run, Graph& graph, const PassOptions& options) {
  bool has_changed_inside = false;
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      const Result<bool> has_changed = RunOn(run, *subgraph.graph, options);
      if (!has_changed.ok()) return has_changed.status().At(node.Describe());
      has_changed_inside |= *has_changed;
    }
  }
  const FusionHistory history(graph);
  ASSIGN_OR_RETURN(const bool has_changed, run(graph, options));
  if (has_changed) RETURN_IF_ERROR(graph.SortNodes());
  TraceSourcesThroughTransposes(graph);
  if (!has_changed && !has_changed_inside) return false;
  EraseDeadNodes(graph);
  history.Restore(graph);
  for (Node& node : graph.nodes()) RETURN_IF_ERROR(InferNode(node));
  return true;
}

}  // namespace

bool PassOptions::IsPinned(const Node& node) const {
  const auto is_listed = [this](const std::string& name) { return pinned.contains(name); };
  return is_listed(node.name) || llvm::any_of(node.fused_from, is_listed);
}

void RegisterPass(std::string_view name, ReportingPass run) {
  CHECK_THAT(Passes().emplace(name, std::move(run)).second);
}

PassRegistration::PassRegistration(std::string_view name, PassFunction run) {
  RegisterPass(name,
               [run = std::move(run)](Graph& graph, const PassOptions& options) -> Result<bool> {
                 RETURN_IF_ERROR(run(graph, options));
                 return true;
               });
}

Status CleanUpGraph(Graph& graph) {
  return RunOn([](Graph&, const PassOptions&) -> Result<bool> { return true; }, graph, {}).status();
}

Status RunPass(std::string_view name, Graph& graph, const PassOptions& options) {
  const auto found = Passes().find(name);
  if (found == Passes().end()) return Invalid("there is no pass {}", Quote(name));
  ASSIGN_OR_RETURN(const bool has_changed, RunOn(found->second, graph, options));
  return has_changed ? Verify(graph).At(fmt::format("after pass {}", name)) : OkStatus();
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
