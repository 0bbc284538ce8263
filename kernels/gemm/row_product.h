// The product of a few rows and a matrix that is not packed.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace openatc {

// With this few rows, reading a matrix as it lies costs less than packing it.
inline constexpr int64_t kMaxUnpackedRows = 2;

struct FewRows {
  int64_t count = 1;
  const float* a = nullptr;  // count x b.k
  int64_t a_stride = 0;
  float* c = nullptr;  // count x b.n
  int64_t c_stride = 0;
  bool adds = false;  // to what `c` holds
};

// c = a * b. Fast when one of the strides of `b` is 1.
void MultiplyRows(const FewRows& rows, const StridedMatrix& b);

inline void MultiplyRow(const float* a, const StridedMatrix& b, float* c) {
  MultiplyRows({.a = a, .c = c}, b);
}

}  // namespace openatc
