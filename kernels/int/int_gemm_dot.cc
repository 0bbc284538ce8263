// Integer register tiles on a dot product of four bytes.
#include <array>
#include <cstdint>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_gemm_dot.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/dot_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// As for floats, the portable target takes the shape of AVX-512.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

template <int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunTile(const IntStrip& s, int64_t column) {
  Ints sums[kRows][kVectors];
  int32_t* const results = s.sums + column;
#pragma GCC unroll 24
  for (int64_t i = 0; i < int64_t{kRows} * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = hn::Load(
        IntTag(), s.start + (i / kVectors * s.start_stride) + column + (i % kVectors * kLanes));
  }

  AddDots(s, column, sums);

#pragma GCC unroll 24
  for (int64_t i = 0; i < int64_t{kRows} * kVectors; ++i) {
    hn::Store(sums[i / kVectors][i % kVectors], IntTag(),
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
