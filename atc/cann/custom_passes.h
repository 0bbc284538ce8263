// Runs the graph passes that packages register.
#pragma once

#include <memory>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "plugin/resolver.h"

namespace openatc {

// Each pass sees the graph as a ge::Graph, with fresh types. The inputs have to stay as they are.
Status RunCustomPasses(std::unique_ptr<Graph>& graph, const Resolver& resolver);

}  // namespace openatc
