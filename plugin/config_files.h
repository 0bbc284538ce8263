// The .ini and .json files that describe a library of AI CPU kernels. Safe to use from any thread.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace openatc {

struct ConfigFile {
  std::string path;
  std::string content;
};

// Those of op_impl/cpu/config for a library in op_impl/cpu/aicpu_kernel/impl, sorted by name.
// Other libraries have none.
Result<std::vector<ConfigFile>> ConfigFilesOf(const std::string& library);

// For a library that has no folder.
void SetConfigFiles(const std::string& library, std::vector<ConfigFile> files);

}  // namespace openatc
