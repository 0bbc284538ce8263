// Compiles a ge::Graph into an offline model. A failure is explained on standard error.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "ge/ge_api_types.h"
#include "graph/graph.h"

namespace ge {

// The bytes of an .om file.
struct ModelBufferData {
  std::shared_ptr<uint8_t> data;
  uint64_t length = 0;
};

// These options hold for each build until aclgrphBuildFinalize, unless it gives the same key.
OPENATC_PLUGIN_API graphStatus
aclgrphBuildInitialize(const std::map<AscendString, AscendString>& options);
OPENATC_PLUGIN_API void aclgrphBuildFinalize();

// The graph stays as it is, and may be built again.
OPENATC_PLUGIN_API graphStatus
aclgrphBuildModel(const Graph& graph, const std::map<AscendString, AscendString>& options,
                  ModelBufferData& model);

// ".om" is appended unless it is there.
OPENATC_PLUGIN_API graphStatus aclgrphSaveModel(NameRef output_file, const ModelBufferData& model);

// The same with maps of std::string. As templates, they leave a braced list to those above.
template <typename Text>
std::map<AscendString, AscendString> ToAscendStrings(const std::map<Text, Text>& options) {
  std::map<AscendString, AscendString> converted;
  for (const auto& option : options) {
    converted.emplace(AscendString(option.first), AscendString(option.second));
  }
  return converted;
}

template <typename Text>
graphStatus aclgrphBuildInitialize(const std::map<Text, Text>& options) {
  return aclgrphBuildInitialize(ToAscendStrings(options));
}

template <typename Text>
graphStatus aclgrphBuildModel(const Graph& graph, const std::map<Text, Text>& options,
                              ModelBufferData& model) {
  return aclgrphBuildModel(graph, ToAscendStrings(options), model);
}

}  // namespace ge
