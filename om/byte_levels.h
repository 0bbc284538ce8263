#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace openatc {

// A byte stands for (byte - zero_point) * scale. A signed one counts plus 128.
struct ByteLevels {
  bool operator==(const ByteLevels&) const = default;

  float scale = 1;
  int32_t zero_point = 0;
};

// By the name of a float tensor of the source model: how to read a value of bytes that has this
// tensor as its source.
using SourceLevels = std::map<std::string, ByteLevels, std::less<>>;

}  // namespace openatc
