// Puts nodes on a device, and copies where data crosses. No pass may follow, since none knows that
// a value can lie elsewhere.
#pragma once

#include <string>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// Places every node that has a kernel there for its types, subgraphs included, and returns how
// many. A graph's inputs and outputs stay on the host. Constants need no copy: the loader uploads
// them.
Result<int> PlaceOnDevice(Graph& graph, const std::string& device);

}  // namespace openatc
