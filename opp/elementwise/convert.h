// Conversion of arrays from one real type to another, as ONNX's Cast defines it.
#pragma once

#include <cstdint>

#include "graph/data/dtype.h"

namespace openatc {

// How a value gets to a power of two, for DType::kF8E8M0.
enum class ExponentRounding : uint8_t { kUp, kDown, kNearest };

struct ConvertOptions {
  bool saturate = true;  // for 8-bit floats
  ExponentRounding rounding = ExponentRounding::kUp;
};

// Both types are among kRealTypes. `y` may be `x` when their elements have one size. A float that
// is out of an integer's range gives some integer.
void ConvertElements(DType from, const void* x, DType to, void* y, int64_t count,
                     ConvertOptions options = {});

}  // namespace openatc
