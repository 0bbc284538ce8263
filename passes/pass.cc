#include "passes/pass.h"

#include <llvm/ADT/StringSet.h>

#include <map>
#include <utility>

#include "base/quote.h"
#include "graph/ir/fetch_ahead.h"
#include "graph/ir/verify.h"
#include "passes/provenance.h"
#include "passes/survey.h"
#include "register/definition/infer.h"
#include "register/definition/traced_shapes.h"

namespace openatc {
namespace {

// Filled while the library loads, and only read afterwards.
std::map<std::string, PassFunction, std::less<>>& Passes() {
  static auto& passes = *new std::map<std::string, PassFunction, std::less<>>;
  return passes;
}

// Erases dead nodes, keeps the provenance, and infers types again, in as few walks as can be.
Status CleanUp(Graph& graph, GraphSurvey& survey) {
  const GraphSurvey before = std::exchange(survey, {});
  llvm::StringSet<> kept_history;
  EraseDeadNodes(graph, [&](const Node& node) {
    TraceSourceThroughTranspose(node);
    if (before.history().empty() || node.fused_from.empty() || IsDead(node)) return;
    kept_history.insert(node.name);
  });
  for (auto node = graph.nodes().begin(); node != graph.nodes().end(); ++node) {
    FetchAhead(node, graph.nodes().end());
    if (node->fused_from.empty()) {
      const ArrayRef<std::string> names = before.history().Of(*node);
      if (!names.empty() && !kept_history.contains(node->name)) node->fused_from = names.vec();
    }
    RETURN_IF_ERROR(InferNode(*node));
    survey.Add(*node);
  }
  return OkStatus();
}

// Returns whether the graph, or one within it, has changed.
Result<bool> RunOn(const PassFunction& run, Graph& graph, GraphSurvey& survey,
                   const PassOptions& options) {
  bool has_changed_inside = false;
  for (const Node* node : survey.parents()) {
    for (const Subgraph& subgraph : node->subgraphs) {
      GraphSurvey inner(*subgraph.graph);
      const Result<bool> has_changed = RunOn(run, *subgraph.graph, inner, options);
      if (!has_changed.ok()) return has_changed.status().At(node->Describe());
      has_changed_inside |= *has_changed;
    }
  }
  ASSIGN_OR_RETURN(const bool has_changed, run(graph, survey, options));
  if (!has_changed && !has_changed_inside) return false;
  if (has_changed) RETURN_IF_ERROR(graph.SortNodes());
  RETURN_IF_ERROR(CleanUp(graph, survey));
  return true;
}

}  // namespace

bool PassOptions::IsPinned(const Node& node) const {
  const auto is_listed = [this](const std::string& name) { return pinned.contains(name); };
  return is_listed(node.name) || llvm::any_of(node.fused_from, is_listed);
}

PassRegistration::PassRegistration(std::string_view name, PassFunction run) {
  CHECK_THAT(Passes().emplace(name, std::move(run)).second);
}

Status CleanUpGraph(Graph& graph, GraphSurvey& survey) {
  const auto changed = [](Graph&, const GraphSurvey&, const PassOptions&) { return true; };
  return RunOn(changed, graph, survey, {}).status();
}

Status RunPass(std::string_view name, Graph& graph, GraphSurvey& survey,
               const PassOptions& options) {
  const auto found = Passes().find(name);
  if (found == Passes().end()) return Invalid("there is no pass {}", Quote(name));
  ASSIGN_OR_RETURN(const bool has_changed, RunOn(found->second, graph, survey, options));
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
  return llvm::all_of(node.outputs(), [](const Value* output) { return output->IsUnused(); }) &&
         !HasShapesToCheck(node);
}

void EraseDeadNodes(Graph& graph, llvm::function_ref<void(const Node&)> visit) {
  for (auto next = graph.nodes().rbegin(); next != graph.nodes().rend();) {
    FetchAhead(next, graph.nodes().rend());
    Node& node = *next++;
    if (visit) visit(node);
    if (IsDead(node)) graph.Erase(&node);
  }
  graph.Compact();
}

}  // namespace openatc
