#include "kernels/vector/normalize.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/normalize.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// A row of up to this length takes one lane, and not a vector of its own.
constexpr int64_t kShortRow = 2 * kLanes;
constexpr int64_t kBlockRows = 64;
// Longer rows go through each step in groups, so that one's latency hides behind the others' work.
constexpr int64_t kGroupRows = 16;
constexpr int64_t kGroupFloats = 2048;

// The mean is center + rest: one float would be off by much of a small spread.
struct Moments {
  float center = 0;
  float rest = 0;
  float deviation = 0;
};

HWY_INLINE float Deviation(double variance, float epsilon) {
  return std::sqrt(static_cast<float>(variance) + epsilon);
}

HWY_INLINE double SumOfRow(const float* x, int64_t count) {
  return SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(x + i); });
}

// `sum` is that of the row, and need not be accurate.
HWY_INLINE Moments CentralMoments(const float* x, int64_t count, double sum, float epsilon) {
  const double share = 1 / static_cast<double>(count);
  const auto center = static_cast<float>(sum * share);
  Floats differences = Splat(0.0F);
  const double squares = SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats difference = lanes.Or(lanes.Load(x + i) - Splat(center), 0.0F);
    differences += difference;
    return difference * difference;
  });
  const double rest = SumLanes(differences) * share;
  const double variance = (squares * share) - (rest * rest);
  return {center, static_cast<float>(rest), Deviation(variance < 0 ? 0 : variance, epsilon)};
}

HWY_INLINE Moments RawMoments(const float* x, int64_t count, float epsilon) {
  const double squares = SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats value = lanes.Load(x + i);
    return value * value;
  });
  return {.deviation = Deviation(squares / static_cast<double>(count), epsilon)};
}

// With a residual, the row that is summed goes to `y`.
HWY_INLINE double FirstSum(const LayerNormArgs& args, int64_t row) {
  const int64_t count = args.columns;
  const float* x = args.x + (row * count);
  if (args.residual == nullptr) return args.centers ? SumOfRow(x, count) : 0;
  const float* residual = args.residual + (row * count);
  float* y = args.y + (row * count);
  return SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats value = lanes.Load(x + i) + lanes.Load(residual + i);
    lanes.Store(value, y + i);
    return value;
  });
}

HWY_INLINE void NormalizeRow(const LayerNormArgs& args, int64_t row, const float* x, Moments m) {
  const int64_t count = args.columns;
  float* y = args.y + (row * count);
  if (args.mean != nullptr) args.mean[row] = m.center + m.rest;
  if (args.inverse_deviation != nullptr) args.inverse_deviation[row] = 1 / m.deviation;
  const float* scale = args.scale;
  const float* bias = args.bias;
  ForVectors(count, [=](int64_t i, auto lanes) HWY_ATTR {
    // A product with the reciprocal would miss quotients that are exact.
    Floats value = ((lanes.Load(x + i) - Splat(m.center)) - Splat(m.rest)) / Splat(m.deviation);
    if (scale != nullptr) value *= lanes.Load(scale + i);
    if (bias != nullptr) value += lanes.Load(bias + i);
    lanes.Store(value, y + i);
  });
}

// Each row gets a lane, by way of a transposed block.
HWY_NOINLINE void LayerNormOfShortRows(const LayerNormArgs& args, int64_t begin, int64_t end) {
  const int64_t count = args.columns;
  const Floats size = Splat(static_cast<float>(count));
  alignas(64) float block[kShortRow * kBlockRows];
  for (int64_t first = begin; first < end; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, end - first);
    const float* x = args.x + (first * count);
    float* y = args.y + (first * count);
    if (args.residual != nullptr) {
      const float* residual = args.residual + (first * count);
      ForVectors(rows * count, [=](int64_t i, auto lanes) HWY_ATTR {
        lanes.Store(lanes.Load(x + i) + lanes.Load(residual + i), y + i);
      });
      x = y;
    }
    TransposeFloats(x, rows, count, count, block, kBlockRows);
    ForVectors(rows, [&](int64_t i, auto lanes) HWY_ATTR {
      const auto column = [&](int64_t k)
                              HWY_ATTR { return lanes.Load(block + (k * kBlockRows) + i); };
      const auto mean_of = [&](auto term) HWY_ATTR {
        Floats sum = Splat(0.0F);
        for (int64_t k = 0; k < count; ++k) sum += term(column(k));
        return sum / size;
      };
      Floats center = Splat(0.0F);
      Floats rest = center;
      const auto centered = [&](Floats v) HWY_ATTR { return (v - center) - rest; };
      if (args.centers) {
        center = mean_of(centered);
        rest = mean_of(centered);
      }
      const Floats variance = mean_of([&](Floats v) HWY_ATTR { return centered(v) * centered(v); });
      const Floats deviation = hn::Sqrt(variance + Splat(args.epsilon));
      if (args.mean != nullptr) lanes.Store(center + rest, args.mean + first + i);
      if (args.inverse_deviation != nullptr) {
        lanes.Store(Splat(1.0F) / deviation, args.inverse_deviation + first + i);
      }
      for (int64_t k = 0; k < count; ++k) {
        Floats value = centered(column(k)) / deviation;
        if (args.scale != nullptr) value *= Splat(args.scale[k]);
        if (args.bias != nullptr) value += Splat(args.bias[k]);
        StoreFloats(value, block + (k * kBlockRows) + i);
      }
    });
    TransposeFloats(block, count, rows, kBlockRows, y, count);
  }
}

void LayerNormOfRows(const LayerNormArgs& args, int64_t begin, int64_t end) {
  const int64_t count = args.columns;
  if (count > 0 && count <= kShortRow) return LayerNormOfShortRows(args, begin, end);
  const int64_t group = std::clamp<int64_t>(kGroupFloats / (count + 1), 1, kGroupRows);
  const float* summed = args.residual != nullptr ? args.y : args.x;
  double sums[kGroupRows];
  Moments moments[kGroupRows];
  for (int64_t first = begin; first < end; first += group) {
    const int64_t size = std::min(group, end - first);
    const float* x = summed + (first * count);
    for (int64_t i = 0; i < size; ++i) sums[i] = FirstSum(args, first + i);
    for (int64_t i = 0; i < size; ++i) {
      moments[i] = args.centers ? CentralMoments(x + (i * count), count, sums[i], args.epsilon)
                                : RawMoments(x + (i * count), count, args.epsilon);
    }
    for (int64_t i = 0; i < size; ++i) NormalizeRow(args, first + i, x + (i * count), moments[i]);
  }
}

HWY_INLINE void AffineRow(const float* x, float* y, int64_t count, float center, float factor,
                          float bias) {
  ForVectors(count, [=](int64_t i, auto lanes) HWY_ATTR {
    lanes.Store(hn::MulAdd(lanes.Load(x + i) - Splat(center), Splat(factor), Splat(bias)), y + i);
  });
}

void NormalizeGroup(const GroupNormArgs& args, int64_t group) {
  const int64_t count = args.channels_per_group * args.area;
  const float* x = args.x + (group * count);
  float* y = args.y + (group * count);
  const Moments m = CentralMoments(x, count, SumOfRow(x, count), args.epsilon);
  for (int64_t i = 0; i < args.channels_per_group; ++i) {
    const int64_t channel = (group % args.groups * args.channels_per_group) + i;
    const float factor = args.scale[channel] / m.deviation;
    // Under an infinite scale, the rounding in `rest` would turn infinities into NaN.
    const float shift = std::isinf(factor) ? 0 : m.rest * factor;
    AffineRow(x + (i * args.area), y + (i * args.area), args.area, m.center, factor,
              args.bias[channel] - shift);
  }
}

// A row is one channel's inner run or, where that is a single float, all the channels.
void AffineOfRow(const ChannelAffineArgs& args, int64_t row) {
  if (args.inner != 1) {
    const int64_t channel = row % args.channels;
    return AffineRow(args.x + (row * args.inner), args.y + (row * args.inner), args.inner,
                     args.center[channel], args.factor[channel], args.bias[channel]);
  }
  const int64_t first = row * args.channels;
  ForVectors(args.channels, [=](int64_t i, auto lanes) HWY_ATTR {
    const Floats centered = lanes.Load(args.x + first + i) - lanes.Load(args.center + i);
    lanes.Store(hn::MulAdd(centered, lanes.Load(args.factor + i), lanes.Load(args.bias + i)),
                args.y + first + i);
  });
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

template <typename Args>
void ForRows(ThreadPool* pool, int64_t rows, int64_t cost, void (*run)(const Args&, int64_t),
             const Args& args) {
  ForRanges(pool, rows, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) run(args, row);
  });
}

}  // namespace

void LayerNorm(const LayerNormArgs& args, ThreadPool* pool) {
  ForRanges(pool, args.rows, (2 * args.columns) + 32,
            [&](int64_t begin, int64_t end) { SIMD_DISPATCH(LayerNormOfRows)(args, begin, end); });
}

void GroupNorm(const GroupNormArgs& args, ThreadPool* pool) {
  ForRows(pool, args.batch * args.groups, (2 * args.channels_per_group * args.area) + 32,
          SIMD_DISPATCH(NormalizeGroup), args);
}

void ChannelAffine(const ChannelAffineArgs& args, ThreadPool* pool) {
  const bool across = args.inner == 1;
  ForRows(pool, across ? args.outer : args.outer * args.channels,
          across ? args.channels : args.inner, SIMD_DISPATCH(AffineOfRow), args);
}

}  // namespace openatc
#endif
