#include "kernels/vector/softmax.h"

#include <algorithm>
#include <cmath>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Columns of a strided softmax that one step covers.
constexpr int64_t kStrip = 64;

// The largest element's term is 1, which would round away a small sum of the others, and with it
// the logarithm of a probability near 1. So LogSoftmax sums only the others, and counts the peaks.
HWY_INLINE Floats UnlessPeak(Floats shifted, Floats term) {
  return hn::IfThenZeroElse(hn::Eq(shifted, Splat(0.0F)), term);
}

HWY_INLINE Floats OneIfPeak(Floats shifted) {
  return hn::IfThenElseZero(hn::Eq(shifted, Splat(0.0F)), Splat(1.0F));
}

// log(1 + x) for a finite x >= 0. The quotient puts back what the sum lost.
HWY_INLINE Floats LogOfOnePlus(Floats x) {
  const Floats sum = Splat(1.0F) + x;
  return Log(sum) + ((x - (sum - Splat(1.0F))) / sum);
}

void SoftmaxOfRow(const float* x, float* y, int64_t count, bool logarithm) {
  const float largest =
      LargestOf(count, [&](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(x + i); });
  if (!logarithm) return ScaleRow(y, count, 1 / SumOfExponentials<true>(x, y, count, largest));
  Floats peaks = Splat(0.0F);
  const double others = SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats shifted = lanes.Load(x + i) - Splat(largest);
    peaks += lanes.Or(OneIfPeak(shifted), 0.0F);
    return UnlessPeak(shifted, ExpOfNegative(shifted));
  });
  const float log_sum = std::log1p(static_cast<float>(others + (SumLanes(peaks) - 1)));
  ForVectors(count, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.Store((lanes.Load(x + i) - Splat(largest)) - Splat(log_sum), y + i);
  });
}

void SoftmaxOfStrip(const float* x, float* y, int64_t count, int64_t stride, int64_t width,
                    bool logarithm) {
  float largest[kStrip];
  float sum[kStrip] = {};
  float lost[kStrip] = {};  // by rounding the sum, and put back with the next term
  float peaks[kStrip] = {};
  std::fill_n(largest, kStrip, -kInfinity);
  const auto sweep = [&](auto step) HWY_ATTR {
    for (int64_t row = 0; row < count * stride; row += stride) {
      ForVectors(width, [&](int64_t j, auto lanes) HWY_ATTR { step(row + j, j, lanes); });
    }
  };
  sweep([&](int64_t at, int64_t j, auto lanes) HWY_ATTR {
    StoreFloats(hn::Max(LoadFloats(largest + j), lanes.Load(x + at)), largest + j);
  });
  sweep([&](int64_t at, int64_t j, auto lanes) HWY_ATTR {
    const Floats shifted = lanes.Load(x + at) - LoadFloats(largest + j);
    Floats exponential = ExpOfNegative(shifted);
    lanes.Store(logarithm ? shifted : exponential, y + at);
    if (logarithm) {
      exponential = UnlessPeak(shifted, exponential);
      StoreFloats(LoadFloats(peaks + j) + OneIfPeak(shifted), peaks + j);
    }
    const Floats term = exponential + LoadFloats(lost + j);
    const Floats total = LoadFloats(sum + j) + term;
    StoreFloats(term - (total - LoadFloats(sum + j)), lost + j);
    StoreFloats(total, sum + j);
  });
  for (int64_t j = 0; j < width; j += kLanes) {
    const Floats total = LoadFloats(sum + j);
    const Floats ties = LoadFloats(peaks + j) - Splat(1.0F);
    StoreFloats(logarithm ? LogOfOnePlus(total + ties) : Splat(1.0F) / total, sum + j);
  }
  sweep([&](int64_t at, int64_t j, auto lanes) HWY_ATTR {
    const Floats value = lanes.Load(y + at);
    lanes.Store(logarithm ? value - LoadFloats(sum + j) : value * LoadFloats(sum + j), y + at);
  });
}

void Softmax(const float* x, float* y, const AxisSplit& split, bool logarithm, ThreadPool* pool) {
  const int64_t strips = DivideUp(split.inner, kStrip);
  const int64_t cost = (4 * split.count * std::min(split.inner, kStrip)) + 32;
  ForRanges(pool, split.outer * strips, cost, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t task = begin; task < end; ++task) {
      if (split.inner == 1) {
        SoftmaxOfRow(x + (task * split.count), y + (task * split.count), split.count, logarithm);
        continue;
      }
      const int64_t column = task % strips * kStrip;
      const int64_t first = (task / strips * split.count * split.inner) + column;
      SoftmaxOfStrip(x + first, y + first, split.count, split.inner,
                     std::min(kStrip, split.inner - column), logarithm);
    }
  });
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void Softmax(const float* x, float* y, const AxisSplit& split, bool logarithm, ThreadPool* pool) {
  SIMD_DISPATCH(Softmax)(x, y, split, logarithm, pool);
}

}  // namespace openatc
#endif
