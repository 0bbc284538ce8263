// For programs that also have a TensorFlow path. These fail, and say how to get an ONNX model.
#pragma once

#include <map>

#include "graph/graph.h"

namespace ge {

OPENATC_PLUGIN_API graphStatus aclgrphParseTensorFlow(
    const char* model_file, const std::map<AscendString, AscendString>& options, Graph& graph);

inline graphStatus aclgrphParseTensorFlow(const char* model_file, Graph& graph) {
  return aclgrphParseTensorFlow(model_file, {}, graph);
}

}  // namespace ge
