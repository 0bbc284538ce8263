// The paired inner product's tiles, and the choice and scaling of the rows that may take them.
#include <array>
#include <bit>

#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/paired_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
PairedTiles TargetsPairedTiles() { return {}; }
#else
namespace {

// Beyond these, squares lose their precision or overflow.
constexpr float kMinSquares = 0x1p-80F;
constexpr float kMaxSquares = 0x1p80F;
// The least share of a row's squares that must reach the weights. Values that hardly do would set
// the scale of the rounding without adding to the result.
constexpr float kMinReachingShare = 1.0F / 16;

struct RowSizes {
  bool MayBePaired() const {
    return squares >= kMinSquares && squares <= kMaxSquares &&
           weighted_squares >= kMinReachingShare * squares &&
           weighted_sum * weighted_sum > kMinPairedValues * weighted_squares;
  }

  float squares;
  float weighted_sum;  // of magnitudes
  float weighted_squares;
};

template <typename Visit>
HWY_INLINE void ForEachValue(const IndirectRows& a, int64_t row, const Visit& visit) {
  const int64_t run = a.run;
  for (int64_t segment = 0; segment < a.segments; ++segment) {
    const float* from = a.table[(segment * a.table_stride) + row] + a.offset;
    ForEachVector(0, run, [&](int64_t i, auto access) HWY_ATTR {
      visit(access.Load(from + i), (segment * run) + i, access);
    });
  }
}

HWY_INLINE RowSizes Measure(const IndirectRows& a, int64_t row, const float* row_weights) {
  Floats squares = Splat(0);
  Floats sum = Splat(0);
  Floats weighted_squares = Splat(0);
  ForEachValue(a, row, [&](Floats x, int64_t k, auto access) HWY_ATTR {
    const Floats weighted = hn::Abs(x) * access.Load(row_weights + k);
    squares = hn::MulAdd(x, x, squares);
    sum += weighted;
    weighted_squares = hn::MulAdd(weighted, weighted, weighted_squares);
  });
  return {SumLanes(squares), SumLanes(sum), SumLanes(weighted_squares)};
}

HWY_INLINE bool IsZero(const IndirectRows& a, int64_t row) {
  bool is_zero = true;
  ForEachValue(a, row, [&](Floats x, int64_t, auto) HWY_ATTR {
    is_zero &= hn::AllTrue(FloatTag(), hn::Eq(x, Splat(0)));
  });
  return is_zero;
}

// A power of two, down to half the root, as the columns' scales are.
HWY_INLINE float RoughRoot(float squares) {
  return std::bit_cast<float>(((std::bit_cast<uint32_t>(squares) >> 23) + 127) / 2 << 23);
}

// What the product of each value and the one before it counts for. A slice's whole groups end
// where the zeros begin.
constexpr auto kSigns = [] {
  std::array<float, kPairedSliceDepth + kPairedGroup + kPanelColumns> signs{};
  static_assert(kPairedSliceDepth % kPairedGroup == 0);
  for (int64_t k = 0; k < kPairedSliceDepth; k += 2) signs[k + 1] = PairSign(k);
  return signs;
}();

// Stages the row times `scale`, and returns the sum of the products that its pairs will add.
HWY_INLINE float CopyScaled(const IndirectRows& a, int64_t row, float scale, float* to) {
  const float* signs =
      &kSigns[kPairedSliceDepth - (a.segments * a.run / kPairedGroup * kPairedGroup)];
  Floats products = Splat(0);
  ForEachValue(a, row, [&](Floats x, int64_t k, auto access) HWY_ATTR {
    x *= Splat(scale);
    access.Store(x, to + k);
#if HWY_TARGET == HWY_SCALAR
    const Floats other = Splat(to[k - (k % 2)]);
#else
    const Floats other = hn::Shuffle2301(x);
#endif
    products = hn::MulAdd(x * LoadFloats(signs + k), other, products);
  });
  return SumLanes(products);
}

[[gnu::flatten]] int64_t ScaleRows(const IndirectRows& shared, const float* row_weights,
                                   const StagedRows& to, RowFactors& factors) {
  // A few rows are measured before any is copied, so that the processor overlaps their sums.
  constexpr int64_t kBatch = 4;
  const IndirectRows a = shared;  // a copy, which the stores cannot change
  const float share = 1.0F / static_cast<float>(a.segments * a.run);
  int64_t admitted = 0;
  int64_t refused = to.count;
  for (int64_t first = 0; first < to.count; first += kBatch) {
    const int64_t count = std::min(kBatch, to.count - first);
    RowSizes sizes[kBatch];
    for (int64_t i = 0; i < count; ++i) sizes[i] = Measure(a, first + i, row_weights);
    for (int64_t i = 0; i < count; ++i) {
      const bool is_paired = sizes[i].MayBePaired();
      // A scale of 0 leaves exactly the bias.
      const bool is_zero = sizes[i].squares == 0 && IsZero(a, first + i);
      const int64_t at = is_paired || is_zero ? admitted++ : --refused;
      const float size = is_paired ? RoughRoot(sizes[i].squares * share) / kPairedSize : 1;
      factors.terms[at] = -size * CopyScaled(a, first + i, 1 / size, to.data + (at * to.stride));
      factors.scales[at] = is_zero ? 0 : size;
      factors.places[at] = static_cast<int32_t>(first + i);
    }
  }
  return admitted;
}

}  // namespace

PairedTiles TargetsPairedTiles() {
  return {Sweep<Words::kPairedFloats>, ScaleRows, TileRows(Words::kPairedFloats, kTileVectors),
          HWY_TARGET == HWY_AVX3 && ThisCpu().has_spare_adders, kPairedRowFloats};
}
#endif
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
