// IntLinear is a Linear whose product is in 8-bit integers. Its weights come from PackInts, and
// stand for column_scale * (byte - column_zero_point). Its input is either bytes with one scale and
// zero point, or floats, which it quantises row by row.
#pragma once

#include <cstdint>

#include "opp/matmul/linear.h"

namespace openatc {

enum IntLinearInput : uint8_t {
  kColumnScales = kLinearResidual + 1,
  kColumnSums,
  kColumnZeroPoints,
  kInputScale,
  kInputZeroPoint,
};

// Deeper sums could overflow 32 bits.
inline constexpr int64_t kMaxIntDepth = INT32_MAX / (255 * 255);

}  // namespace openatc
