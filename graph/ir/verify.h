// Checks of a graph's structure. What its operators mean is checked by inference.
#pragma once

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// Every value is defined in its own graph before it is read, has a type, and knows its uses.
Status Verify(const Graph& graph);

}  // namespace openatc
