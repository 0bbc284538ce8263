// Integer register tiles on a dot product of four bytes.
#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_gemm_dot.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

using WordTag = hn::ScalableTag<int32_t>;
using Words = hn::Vec<WordTag>;

// As for floats, the portable target takes the shape of AVX-512.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

HWY_INLINE int64_t ColumnOffset(uint64_t column, int64_t panel_bytes) {
  return static_cast<int64_t>((column / kPanelColumns * panel_bytes) +
                              (column % kPanelColumns * kIntStep));
}

template <int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunTile(const IntStrip& s, int64_t column) {
  Words sums[kRows][kVectors];
  int32_t* const results = s.sums + column;
#pragma GCC unroll 24
  for (int64_t i = 0; i < int64_t{kRows} * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = hn::Load(
        WordTag(), s.start + (i / kVectors * s.start_stride) + column + (i % kVectors * kLanes));
  }

  const uint8_t* a[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) a[r] = s.a + (r * s.a_stride);
  const int64_t panel_bytes = s.panel_bytes;
  const int8_t* b = s.b + ColumnOffset(column, panel_bytes);
  uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + s.prefetch_distance;
  const int64_t prefetch_step = s.prefetch_step;
  const auto multiply_step = [&](int64_t k) HWY_ATTR {
    Words weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const int8_t* from = b + ColumnOffset(v * kLanes, panel_bytes);
      weights[v] = hn::LoadU(WordTag(), reinterpret_cast<const int32_t*>(from));
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t word = 0;
      std::memcpy(&word, a[r] + k, sizeof(word));
      const Words x = hn::Set(WordTag(), word);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) AddDotProduct(x, weights[v], sums[r][v]);
    }
    b += kStepBytes;
  };
  const int64_t end = s.steps * kIntStep;
  int64_t k = 0;
#pragma GCC unroll 1
  for (; k + kIntStep < end; k += 2 * kIntStep, ahead += prefetch_step) {
    Opaque(k);
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors * kLanes; j += kPanelColumns) {
      PrefetchToL2(ahead + ColumnOffset(j, panel_bytes));
    }
    multiply_step(k);
    multiply_step(k + kIntStep);
  }
  if (k < end) multiply_step(k);

#pragma GCC unroll 24
  for (int64_t i = 0; i < int64_t{kRows} * kVectors; ++i) {
    hn::Store(sums[i / kVectors][i % kVectors], WordTag(),
              results + (i / kVectors * IntSums::kStride) + (i % kVectors * kLanes));
  }
}

// Runs tiles of `kVectors` for as long as they fit, and then narrower ones.
template <int kVectors>
void RunTilesFrom(const IntStrip& s, int64_t column) {
  static constexpr std::array kByRows = {RunTile<1, kVectors>, RunTile<2, kVectors>,
                                         RunTile<3, kVectors>, RunTile<4, kVectors>,
                                         RunTile<5, kVectors>, RunTile<6, kVectors>};
  const int64_t end = s.panels * kPanelColumns;
  for (; column + (kVectors * kLanes) <= end; column += kVectors * kLanes) {
    kByRows[s.rows - 1](s, column);
  }
  if constexpr (kVectors * kLanes > kPanelColumns) RunTilesFrom<kVectors / 2>(s, column);
}

void MultiplyByDots(const IntStrip& s) { RunTilesFrom<kTileVectors>(s, 0); }

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

IntTiles DotProductTiles() {
  return {HasVnni() ? SIMD_DISPATCH(MultiplyByDots) : &HWY_STATIC_DISPATCH(MultiplyByDots)};
}

}  // namespace openatc
#endif
