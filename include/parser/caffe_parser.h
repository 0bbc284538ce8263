// Reads a Caffe network into a graph for aclgrphBuildModel. The options are those of
// aclgrphParseONNX. `weights_file` may be null for a network without weights.
#pragma once

#include <map>

#include "graph/graph.h"

namespace ge {

OPENATC_PLUGIN_API graphStatus
aclgrphParseCaffe(const char* model_file, const char* weights_file,
                  const std::map<AscendString, AscendString>& options, Graph& graph);

inline graphStatus aclgrphParseCaffe(const char* model_file, const char* weights_file,
                                     Graph& graph) {
  return aclgrphParseCaffe(model_file, weights_file, {}, graph);
}

}  // namespace ge
