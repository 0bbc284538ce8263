// The file of --keep_dtype.
#pragma once

#include <string>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "passes/pass.h"

namespace openatc {

// Each line names a node of the imported graph or, as in OpType::Conv, all those of one type.
// Empty lines and those that start with # are skipped.
Result<NodeNames> ReadPins(const std::string& path, const Graph& graph);

}  // namespace openatc
