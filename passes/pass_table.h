// What the pattern driver and the pipeline share with RunPass.
#pragma once

#include "passes/pass.h"

namespace openatc {

// A pass that returns whether it has changed the graph. If not, the clean-up after it is spared,
// which on a large graph costs more than the pass.
using ReportingPass = std::function<Result<bool>(Graph&, const PassOptions&)>;

void RegisterPass(std::string_view name, ReportingPass run);

// The clean-up that follows a pass, for a graph that something else has changed.
Status CleanUpGraph(Graph& graph);

}  // namespace openatc
