// Reads an ONNX model as a ge::Graph. A failure is explained on standard error.
#pragma once

#include <cstddef>
#include <map>

#include "ge/ge_api_types.h"
#include "graph/graph.h"

namespace ge {

// The options that count here are those for the model's inputs and outputs, such as INPUT_SHAPE and
// OUT_NODES.
OPENATC_PLUGIN_API graphStatus aclgrphParseONNX(const char* model_file,
                                                const std::map<AscendString, AscendString>& options,
                                                Graph& graph);

// The graph does not refer to the buffer afterwards.
OPENATC_PLUGIN_API graphStatus
aclgrphParseONNXFromMem(const char* buffer, size_t size,
                        const std::map<AscendString, AscendString>& options, Graph& graph);

}  // namespace ge
