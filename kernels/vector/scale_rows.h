#pragma once

#include <cstdint>

namespace openatc {

// to[row * to_stride + i] = from[row * from_stride + i] * scales[i], or a copy if `scales` is null.
void ScaleRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
               const float* scales, float* to, int64_t to_stride);

}  // namespace openatc
