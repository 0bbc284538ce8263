// Shows a graph of the IR to a plugin.
#pragma once

#include "base/status.h"
#include "graph/graph.h"
#include "graph/ir.h"

namespace openatc {

// Input k becomes a Data of index k, and a constant a Const. Our own operators keep their names,
// which are ONNX's. ConvertGeGraph reverses this.
Result<ge::Graph> ExposeGraph(const Graph& graph);

}  // namespace openatc
