#include "kernels/vector/softmax.h"

#include <algorithm>
#include <cmath>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Columns of a strided softmax that one step covers.
constexpr int64_t kStrip = 128;
// A row of up to this length takes one lane, and not a vector of its own.
constexpr int64_t kShortRow = kLanes == 1 ? 0 : kLanes + (kLanes / 2) - 1;
// Longer rows go through each step in groups, so that one's latency hides behind the others' work.
constexpr int64_t kGroupRows = 16;
constexpr int64_t kGroupFloats = 2048;
// No float holds a lower power of two.
constexpr float kLeastPower = -151;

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

void SoftmaxOfRows(const float* x, float* y, int64_t rows, int64_t count) {
  const int64_t group = std::clamp<int64_t>(kGroupFloats / count, 1, kGroupRows);
  float values[kGroupRows];
  for (; rows > 0; rows -= group) {
    const int64_t size = std::min(group, rows);
    for (int64_t row = 0; row < size; ++row) {
      const float* from = x + (row * count);
      values[row] =
          LargestOf(count, [=](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(from + i); });
    }
    // Memory would idle during the exponentials, so the next group is asked for meanwhile.
    const int64_t ahead = std::min(group, rows - size) * count;
    for (int64_t row = 0; row < size; ++row, x += count, y += count) {
      const Floats largest = Splat(values[row]);
      values[row] = static_cast<float>(SumOf(count, [=](int64_t i, auto lanes) HWY_ATTR {
        if constexpr (kLanes > 1) {
          __builtin_prefetch(x + ahead + i, 0, 2);
          __builtin_prefetch(y + ahead + i, 0, 2);
        }
        const Floats term = WeightOf(lanes.Load(x + i), largest, kLeastPower);
        lanes.Store(term, y + i);
        return term;
      }));
    }
    for (int64_t row = 0; row < size; ++row) {
      ScaleRow(y - ((size - row) * count), count, 1 / values[row]);
    }
  }
}

void LogSoftmaxOfRow(const float* x, float* y, int64_t count) {
  const float largest =
      LargestOf(count, [&](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(x + i); });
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

// Each row gets a lane, by way of a transposed block.
HWY_NOINLINE void SoftmaxOfShortRows(const float* x, float* y, int64_t rows, int64_t count,
                                     bool logarithm) {
  alignas(64) float block[(kShortRow + 1) * kStrip];
  for (int64_t first = 0; first < rows; first += kStrip) {
    const int64_t size = std::min(kStrip, rows - first);
    TransposeFloats(x + (first * count), size, count, count, block, kStrip);
    SoftmaxOfStrip(block, block, count, kStrip, size, logarithm);
    TransposeFloats(block, count, size, kStrip, y + (first * count), count);
  }
}

void Softmax(const float* x, float* y, const AxisSplit& split, bool logarithm, ThreadPool* pool) {
  const int64_t count = split.count;
  if (count == 0) return;
  const int64_t strips = DivideUp(split.inner, kStrip);
  const int64_t cost = (4 * count * std::min(split.inner, kStrip)) + 8;
  ForRanges(pool, split.outer * strips, cost, [&](int64_t begin, int64_t end) HWY_ATTR {
    if (split.inner == 1 && count <= kShortRow) {
      return SoftmaxOfShortRows(x + (begin * count), y + (begin * count), end - begin, count,
                                logarithm);
    }
    if (split.inner == 1 && !logarithm) {
      return SoftmaxOfRows(x + (begin * count), y + (begin * count), end - begin, count);
    }
    for (int64_t task = begin; task < end; ++task) {
      if (split.inner == 1) {
        LogSoftmaxOfRow(x + (task * count), y + (task * count), count);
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
