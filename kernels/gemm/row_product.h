// The product of one row and a matrix that is not packed.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace openatc {

// With this few rows, reading a matrix once for each costs less than packing it.
inline constexpr int64_t kMaxUnpackedRows = 2;

// c = a * b, for `a` of b.k floats and `c` of b.n. One of the strides of `b` must be 1.
void MultiplyRow(const float* a, const StridedMatrix& b, float* c);

}  // namespace openatc
