#include "kernels/int/int_linear.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_linear.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

ValueRange FindRange(const float* x, int64_t count) {
  constexpr int kChains = 2;
  Floats low[kChains] = {Splat(0), Splat(0)};
  Floats high[kChains] = {Splat(0), Splat(0)};
  // Minima and maxima drop a NaN, but as an integer without its sign it exceeds infinity.
  Ints widest = hn::Zero(IntTag());
  const auto take = [&](Floats value, int chain) HWY_ATTR {
    low[chain] = hn::Min(low[chain], value);
    high[chain] = hn::Max(high[chain], value);
    widest = hn::Max(widest, hn::BitCast(IntTag(), hn::Abs(value)));
  };
  int64_t i = 0;
  for (; i + (kChains * kLanes) <= count; i += kChains * kLanes) {
    take(LoadFloats(x + i), 0);
    take(LoadFloats(x + i + kLanes), 1);
  }
  ForVectors(count - i, [&](int64_t j, auto lanes) HWY_ATTR { take(lanes.Load(x + i + j), 0); });
  const float extreme = hn::GetLane(hn::BitCast(FloatTag(), hn::MaxOfLanes(IntTag(), widest)));
  if (std::isnan(extreme)) return {extreme, extreme};
  return {hn::GetLane(hn::MinOfLanes(FloatTag(), hn::Min(low[0], low[1]))),
          hn::GetLane(hn::MaxOfLanes(FloatTag(), hn::Max(high[0], high[1])))};
}

RowLevels QuantizeRow(const float* x, int64_t count, uint8_t* y) {
  constexpr double kHighest = 255;
  const ValueRange range = FindRange(x, count);
  const double width = static_cast<double>(range.high) - range.low;
  // Below this, the reciprocal of the scale would overflow.
  const bool is_zero = width < kHighest * std::numeric_limits<float>::min();
  if (is_zero || !std::isfinite(width)) {
    std::fill_n(y, count, 0);
    return {.scale = is_zero ? 0 : std::numeric_limits<float>::quiet_NaN()};
  }
  const auto inverse = static_cast<float>(kHighest / width);
  const RowLevels levels{.scale = static_cast<float>(width / kHighest),
                         .zero_point = static_cast<int32_t>(std::lrint(-range.low * inverse))};
  const hn::Rebind<uint8_t, IntTag> byte_tag;
  const auto to_bytes = [&](Floats values) HWY_ATTR {
    const Ints level = hn::NearestInt(values * Splat(inverse));
    return hn::DemoteTo(byte_tag, level + hn::Set(IntTag(), levels.zero_point));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(to_bytes(LoadFloats(x + i)), byte_tag, y + i);
  if (i < count) {
    uint8_t last[kLanes];
    hn::StoreU(to_bytes(LoadFirst(x + i, count - i)), byte_tag, last);
    std::copy_n(last, std::min(kLanes, count - i), y + i);
  }
  return levels;
}

// The loads only copy bits.
template <typename Access>
HWY_INLINE Ints LoadInts(const Access& access, const int32_t* from) {
  return hn::BitCast(IntTag(), access.Load(reinterpret_cast<const float*>(from)));
}

template <bool kHasZeroPoints, bool kHasResidual>
[[gnu::flatten]] HWY_NOINLINE void ScaleBlock(const SumScaling& s, const IntSums& sums) {
  static constexpr float kNoBias[IntSums::kStride] = {};
  const GemmBlock block = sums.block;
  const float* scales = s.column_scales + block.column;
  const int32_t* column_sums = s.column_sums + block.column;
  const int32_t* zero_points = kHasZeroPoints ? s.column_zero_points + block.column : nullptr;
  const float* bias = s.bias != nullptr ? s.bias + block.column : kNoBias;
  for (int64_t r = 0; r < block.rows; ++r) {
    const RowLevels row = s.rows[(block.row + r) * s.rows_stride];
    const int32_t* from = sums.data + (r * IntSums::kStride);
    const int64_t place = ((block.row + r) * s.c_stride) + block.column;
    const float* residual = kHasResidual ? s.residual + place : nullptr;
    float* c = s.c + place;
    ForEachVector(0, block.columns, [&](int64_t j, auto access) HWY_ATTR {
      Ints sum = hn::Load(IntTag(), from + j) -
                 (hn::Set(IntTag(), row.zero_point) * LoadInts(access, column_sums + j));
      if constexpr (kHasZeroPoints) {
        sum -= hn::Set(IntTag(), row.sum) * LoadInts(access, zero_points + j);
      }
      Floats y = hn::MulAdd(hn::ConvertTo(FloatTag(), sum),
                            Splat(row.scale) * access.Load(scales + j), access.Load(bias + j));
      if constexpr (kHasResidual) y += access.Load(residual + j);
      access.Store(y, c + j);
    });
  }
}

void ScaleSums(const SumScaling& s, const IntSums& sums) {
  if (s.column_zero_points != nullptr) {
    (s.residual != nullptr ? ScaleBlock<true, true> : ScaleBlock<true, false>)(s, sums);
  } else {
    (s.residual != nullptr ? ScaleBlock<false, true> : ScaleBlock<false, false>)(s, sums);
  }
  if (s.activation.kind == Activation::Kind::kNone) return;
  ActivateTile(s.activation, s.c + (sums.block.row * s.c_stride) + sums.block.column,
               sums.block.rows, sums.block.columns, s.c_stride);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

ValueRange FindRange(const float* x, int64_t count) { return SIMD_DISPATCH(FindRange)(x, count); }

RowLevels QuantizeRow(const float* x, int64_t count, uint8_t* y) {
  return SIMD_DISPATCH(QuantizeRow)(x, count, y);
}

void ScaleSums(const SumScaling& scaling, const IntSums& sums) {
  SIMD_DISPATCH(ScaleSums)(scaling, sums);
}

}  // namespace openatc
#endif
