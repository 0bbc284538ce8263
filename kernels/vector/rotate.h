// Turns pairs of floats by angles, as rotary position embeddings do.
#pragma once

#include <cstdint>

namespace openatc {

// Rows that all turn by the same `pairs` angles. A row's pair i is its elements i and i + pairs or,
// if they are interleaved, 2i and 2i + 1. Its other elements are not touched.
struct Rotation {
  int64_t rows = 0;
  int64_t row_stride = 0;
  int64_t pairs = 0;
  bool is_interleaved = false;
};

// `y` may be `x`.
void RotatePairs(const Rotation& rotation, const float* cos, const float* sin, const float* x,
                 float* y);

}  // namespace openatc
