// The register tile on a dot product of four bytes.
#if defined(OPENATC_KERNELS_DOT_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_DOT_TILE_INL_H_
#undef OPENATC_KERNELS_DOT_TILE_INL_H_
#else
#define OPENATC_KERNELS_DOT_TILE_INL_H_
#endif

#include <cstdint>
#include <cstring>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

HWY_INLINE int64_t ByteColumnOffset(uint64_t column, int64_t panel_bytes) {
  return static_cast<int64_t>((column / kPanelColumns * panel_bytes) +
                              (column % kPanelColumns * kIntStep));
}

// Adds the products of each row's four bytes from `at` on, whose weights start at `b`.
template <int kRows, int kVectors>
HWY_INLINE void AddStepOfDots(const uint8_t* const (&a)[kRows], int64_t at, const int8_t* b,
                              int64_t panel_bytes, Ints (&sums)[kRows][kVectors]) {
  Ints weights[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int8_t* from = b + ByteColumnOffset(v * kLanes, panel_bytes);
    weights[v] = hn::LoadU(IntTag(), reinterpret_cast<const int32_t*>(from));
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    int32_t word = 0;
    std::memcpy(&word, a[r] + at, sizeof(word));
    const Ints x = hn::Set(IntTag(), word);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) AddDotProduct(x, weights[v], sums[r][v]);
  }
}

// Adds the products of the bytes from `k` to `end` of each row. Moves `b` and `ahead` on.
template <int kRows, int kVectors>
HWY_INLINE void AddRunOfDots(const IntStrip& s, const uint8_t* const (&a)[kRows], int64_t k,
                             int64_t end, const int8_t*& b, uintptr_t& ahead,
                             Ints (&sums)[kRows][kVectors]) {
  const int64_t panel_bytes = s.panel_bytes;
  const int64_t prefetch_step = s.prefetch_step;
  const auto multiply_step = [&](int64_t at) HWY_ATTR {
    AddStepOfDots(a, at, b, panel_bytes, sums);
    b += kStepBytes;
  };
#pragma GCC unroll 1
  for (; k + kIntStep < end; k += 2 * kIntStep, ahead += prefetch_step) {
    Opaque(k);
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors * kLanes; j += kPanelColumns) {
      PrefetchToL2(ahead + ByteColumnOffset(j, panel_bytes));
    }
    multiply_step(k);
    multiply_step(k + kIntStep);
  }
  if (k < end) multiply_step(k);
}

// Adds the products of the strip's steps, from `column` on.
template <int kRows, int kVectors>
HWY_INLINE void AddDots(const IntStrip& s, int64_t column, Ints (&sums)[kRows][kVectors]) {
  const uint8_t* a[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) a[r] = s.a + (r * s.a_stride);
  const int8_t* b = s.b + ByteColumnOffset(column, s.panel_bytes);
  uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
  AddRunOfDots(s, a, 0, s.steps * kIntStep, b, ahead, sums);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
