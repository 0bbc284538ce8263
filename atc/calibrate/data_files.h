// Finds the files of --calibration_data, and which belong together.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// One .npz archive for all the inputs, or a file for each input in their order.
using FileGroup = std::vector<std::string>;

// `locations` are as docs/precision.md describes. There is at least one group.
Result<std::vector<FileGroup>> FindDataFiles(ArrayRef<std::string> locations, const Graph& graph);

}  // namespace openatc
