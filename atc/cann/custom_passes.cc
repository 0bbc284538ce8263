#include "atc/cann/custom_passes.h"

#include <algorithm>

#include "parser/plugin/graph_to_ir.h"
#include "parser/plugin/ir_to_graph.h"
#include "passes/pass.h"
#include "plugin/ge/custom_pass.h"
#include "plugin/guard.h"

namespace openatc {
namespace {

bool HaveSameInputs(const Graph& a, const Graph& b) {
  return std::ranges::equal(a.inputs(), b.inputs(), [](const Value* x, const Value* y) {
    return x->name == y->name && x->type.ToString() == y->type.ToString();
  });
}

Result<std::unique_ptr<Graph>> RunOne(const CustomPass& pass, Graph& graph,
                                      const Resolver& resolver) {
  EraseDeadNodes(graph);
  ASSIGN_OR_RETURN(const ge::Graph shown, ExposeGraph(graph));
  ge::GraphPtr handle = std::make_shared<ge::Graph>(shown);
  const PluginCallback callback{"CustomPassFn", pass.name, pass.library};
  RETURN_IF_ERROR(CallPlugin(callback, [&] { return pass.run(handle); }));
  if (handle == nullptr) return PluginFault(callback, "left no graph");
  ASSIGN_OR_RETURN(std::unique_ptr<Graph> result, ConvertGeGraph(*handle, nullptr, resolver));
  if (!HaveSameInputs(graph, *result)) return PluginFault(callback, "changed the model's inputs");
  return result;
}

}  // namespace

Status RunCustomPasses(std::unique_ptr<Graph>& graph, const Resolver& resolver) {
  for (const CustomPass& pass : ListCustomPasses()) {
    Result<std::unique_ptr<Graph>> result = RunOne(pass, *graph, resolver);
    RETURN_IF_ERROR(result.status().At(fmt::format("custom pass \"{}\"", pass.name)));
    graph = *std::move(result);
  }
  return OkStatus();
}

}  // namespace openatc
