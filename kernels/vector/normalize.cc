#include "kernels/vector/normalize.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/normalize.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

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

void LayerNormOfRow(const LayerNormArgs& args, int64_t row) {
  const int64_t count = args.columns;
  const float* x = args.x + (row * count);
  float* y = args.y + (row * count);
  double sum = 0;
  if (args.residual != nullptr) {
    const float* residual = args.residual + (row * count);
    sum = SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
      const Floats value = lanes.Load(x + i) + lanes.Load(residual + i);
      lanes.Store(value, y + i);
      return value;
    });
    x = y;
  } else if (args.centers) {
    sum = SumOfRow(x, count);
  }
  const Moments m = args.centers ? CentralMoments(x, count, sum, args.epsilon)
                                 : RawMoments(x, count, args.epsilon);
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
    AffineRow(x + (i * args.area), y + (i * args.area), args.area, m.center, factor,
              args.bias[channel] - (m.rest * factor));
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
  ForRows(pool, args.rows, (2 * args.columns) + 32, SIMD_DISPATCH(LayerNormOfRow), args);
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
