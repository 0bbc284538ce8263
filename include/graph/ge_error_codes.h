// Results of graph calls and of plugin callbacks. Zero is success.
#pragma once

#include <cstdint>

#include "openatc/interface_version.h"

namespace ge {

using graphStatus = uint32_t;
const graphStatus GRAPH_SUCCESS = 0;
const graphStatus GRAPH_FAILED = 0xFFFFFFFF;
const graphStatus GRAPH_PARAM_INVALID = 50331649;
const graphStatus GRAPH_NOT_CHANGED = 1343242304;

using Status = uint32_t;
const Status SUCCESS = GRAPH_SUCCESS;
const Status FAILED = GRAPH_FAILED;
const Status PARAM_INVALID = GRAPH_PARAM_INVALID;

}  // namespace ge
