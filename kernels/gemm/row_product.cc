#include "kernels/gemm/row_product.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/row_product.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Each column of `b` is contiguous. Several at once keep the multipliers busy.
template <int kColumns>
HWY_INLINE void DotProducts(const float* a, const float* b, int64_t k, int64_t stride, float* c) {
  Floats sums[kColumns];
  for (Floats& sum : sums) sum = Splat(0.0F);
  ForVectors(k, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats x = lanes.Load(a + i);
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j) {
      sums[j] = hn::MulAdd(x, lanes.Load(b + (j * stride) + i), sums[j]);
    }
  });
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) c[j] = SumLanes(sums[j]);
}

// Each row of `b` is contiguous. Several at once spare loads and stores of `c`.
template <int kRows>
HWY_INLINE void AddScaledRows(const float* a, const float* b, int64_t n, int64_t stride, float* c) {
  Floats factors[kRows];
  for (int i = 0; i < kRows; ++i) factors[i] = Splat(a[i]);
  ForVectors(n, [&](int64_t j, auto lanes) HWY_ATTR {
    Floats sum = factors[0] * lanes.Load(b + j);
#pragma GCC unroll 8
    for (int i = 1; i < kRows; ++i)
      sum = hn::MulAdd(factors[i], lanes.Load(b + (i * stride) + j), sum);
    lanes.Store(lanes.Load(c + j) + sum, c + j);
  });
}

void MultiplyRow(const float* a, const StridedMatrix& b, float* c) {
  if (b.k_stride == 1 && (b.n_stride != 1 || b.n == 1)) {
    int64_t j = 0;
    for (; j + 4 <= b.n; j += 4)
      DotProducts<4>(a, b.data + (j * b.n_stride), b.k, b.n_stride, c + j);
    for (; j < b.n; ++j) DotProducts<1>(a, b.data + (j * b.n_stride), b.k, b.n_stride, c + j);
    return;
  }
  std::fill_n(c, b.n, 0.0F);
  int64_t i = 0;
  for (; i + 8 <= b.k; i += 8)
    AddScaledRows<8>(a + i, b.data + (i * b.k_stride), b.n, b.k_stride, c);
  for (; i < b.k; ++i) AddScaledRows<1>(a + i, b.data + (i * b.k_stride), b.n, b.k_stride, c);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void MultiplyRow(const float* a, const StridedMatrix& b, float* c) {
  SIMD_DISPATCH(MultiplyRow)(a, b, c);
}

}  // namespace openatc
#endif
