// The block formats of GGUF files, as ONNX's DequantizePacked defines them.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace openatc {

inline constexpr int kMaxGgufBlockElements = 256;

struct GgufFormat {
  std::string_view name;
  int elements;  // of a block
  int bytes;
  void (*decode)(const uint8_t* block, float* y);
};

Result<const GgufFormat*> GgufFormatNamed(std::string_view name);

}  // namespace openatc
