// The nodes that stay in float.
#pragma once

#include "atc/options/options.h"
#include "base/status.h"
#include "graph/ir/ir.h"
#include "passes/pass.h"

namespace openatc {

// Those of the config file, and of --keep_dtype. Each line of that file names a node of the
// imported graph or, as in OpType::Conv, all those of one type. Empty lines and those that start
// with # are skipped.
Result<NodeNames> ReadPins(const CompileOptions& options, const Graph& graph);

}  // namespace openatc
