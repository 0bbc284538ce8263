// Rounds each piece of a row to the levels from -127 to 127, by its own largest magnitude.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "kernels/gemm/byte_rows.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/byte_rows_round.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int64_t kVectors = BytePiece::kMaxValues / kLanes;

template <bool kPartsOddFromEven>
HWY_INLINE void RoundPiece(const float* values, BytePiece& piece) {
  Floats x[kVectors];
  // As integers, a NaN is the largest magnitude of all.
  Ints magnitudes = hn::Zero(IntTag());
#pragma GCC unroll 4
  for (int64_t v = 0; v < kVectors; ++v) {
    x[v] = LoadFloats(values + (v * kLanes));
    magnitudes = hn::Max(magnitudes, hn::BitCast(IntTag(), hn::Abs(x[v])));
  }
  const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(IntTag(), magnitudes)));
  piece.scale = largest * (1.0F / INT8_MAX);
  float inverse = INT8_MAX / largest;
  if (!(largest > 0x1p-100F && largest <= std::numeric_limits<float>::max())) [[unlikely]] {
    // The inverse of a tiny value would overflow.
    constexpr float kLift = 0x1p64F;
    const bool is_finite = largest < 1;
    if (!is_finite) piece.scale = std::numeric_limits<float>::quiet_NaN();
    inverse = is_finite && largest > 0 ? INT8_MAX / (largest * kLift) : 0;
    for (Floats& value : x) value = is_finite ? value * Splat(kLift) : Splat(0);
  }
  Ints sum = hn::Zero(IntTag());
  const auto store = [&](Floats value, int64_t place) HWY_ATTR {
    const Ints levels = hn::NearestInt(value * Splat(inverse));
    const hn::Rebind<int8_t, IntTag> bytes;
    hn::StoreU(hn::DemoteTo(bytes, levels), bytes, piece.levels + place);
    sum -= levels;
  };
#pragma GCC unroll 2
  for (int64_t v = 0; v < kVectors; v += 2) {
    if constexpr (kPartsOddFromEven) {
      store(Evens(x[v], x[v + 1]), v * kLanes / 2);
      store(Odds(x[v], x[v + 1]), (v + kVectors) * kLanes / 2);
    } else {
      store(x[v], v * kLanes);
      store(x[v + 1], (v + 1) * kLanes);
    }
  }
  piece.negated_sum = hn::GetLane(hn::SumOfLanes(IntTag(), sum));
}

template <bool kPartsOddFromEven>
[[gnu::flatten]] void RoundPieces(const float* a, int64_t count, int64_t step, BytePiece* piece,
                                  int64_t stride) {
  int64_t first = 0;
  for (; step == BytePiece::kMaxValues && first + step <= count; first += step, piece += stride) {
    RoundPiece<kPartsOddFromEven>(a + first, *piece);
  }
  for (; first < count; first += step, piece += stride) {
    float padded[BytePiece::kMaxValues] = {};
    std::copy_n(a + first, std::min(step, count - first), padded);
    RoundPiece<kPartsOddFromEven>(padded, *piece);
  }
}

void RoundRow(const float* a, const BlockMatrix& b, BytePiece* pieces, int64_t stride) {
  (b.bits == 4 ? RoundPieces<true> : RoundPieces<false>)(a, b.k, ValuesPerPiece(b), pieces, stride);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void RoundRow(const float* a, const BlockMatrix& b, BytePiece* pieces, int64_t stride) {
  SIMD_DISPATCH(RoundRow)(a, b, pieces, stride);
}

}  // namespace openatc
#endif
