// The step of a reduced-precision compile between simplifying and lowering: it calibrates, holds
// the accuracy floor, and reports.
#pragma once

#include <functional>

#include "atc/options/options.h"
#include "base/status.h"
#include "passes/pass.h"

namespace openatc {

// The rest of the pipeline, which trials run on copies of the graph.
struct PipelineSteps {
  std::function<Status(Graph&, const PassOptions&)> lower;
  std::function<Status(Program&)> finish;
};

// The precision and the pins that the flags ask for, in a graph that no pass has changed yet.
Status ChoosePrecision(const CompileOptions& options, const Graph& graph, PassOptions& passes);

// Leaves calibrated convolutions in QDQ form, and adds the floor's pins to `passes`.
Status ReducePrecision(Program& program, const CompileOptions& options, const PipelineSteps& steps,
                       PassOptions& passes);

}  // namespace openatc
