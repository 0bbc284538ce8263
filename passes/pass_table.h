// What the pattern driver and the pipeline share with RunPass.
#pragma once

#include "passes/pass.h"
#include "passes/survey.h"

namespace openatc {

// A pass that returns whether it has changed the graph. If not, the clean-up after it is spared,
// which on a large graph costs more than the pass.
using ReportingPass = std::function<Result<bool>(Graph&, const GraphSurvey&, const PassOptions&)>;

// Returns true, for the constant whose initialiser calls it.
bool RegisterPass(std::string_view name, ReportingPass run);

// For several passes in a row. `survey` is the graph's, and is kept so.
Status RunPass(std::string_view name, Graph& graph, GraphSurvey& survey,
               const PassOptions& options);

// The clean-up that follows a pass, for a graph that something else has changed.
Status CleanUpGraph(Graph& graph, GraphSurvey& survey);

}  // namespace openatc
