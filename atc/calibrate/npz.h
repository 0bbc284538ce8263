// NumPy's archives.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace openatc {

struct NpzArray {
  std::string name;
  std::string npy;  // the bytes of a .npy file
};

Result<std::vector<NpzArray>> ReadNpz(const std::string& path);

}  // namespace openatc
