// Shows a graph of the IR to a plugin.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/graph.h"
#include "graph/ir/ir.h"

namespace openatc {

// Before the type of one of our operators that no built-in of GE matches.
inline constexpr std::string_view kIrTypePrefix = "onnx::";

// Input k becomes a Data of index k, a constant a Const, and a NetOutput reads the outputs.
// ConvertGeGraph reverses this.
Result<ge::Graph> ExposeGraph(const Graph& graph);

}  // namespace openatc
