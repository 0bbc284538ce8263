#include "kernels/vector/reduce.h"

#include <algorithm>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/reduce.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The most terms that one float accumulates.
constexpr int64_t kRun = 32;
// Columns of a strided reduction that one step covers.
constexpr int64_t kStrip = 128;

struct Sum {
  static constexpr float kStart = 0;
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return a + b; }
  static double Combine(double a, double b) { return a + b; }
  static HWY_INLINE float Lanes(Floats v) { return SumLanes(v); }
};

template <bool kLargest>
struct Extreme {
  static constexpr float kStart = kLargest ? -kInfinity : kInfinity;
  static HWY_INLINE Floats Combine(Floats a, Floats b) {
    return kLargest ? MaxOrNaN(a, b) : MinOrNaN(a, b);
  }
  static double Combine(double a, double b) { return (kLargest ? a < b : b < a) || b != b ? b : a; }
  static HWY_INLINE float Lanes(Floats v) {
    const FloatTag d;
    if (!hn::AllTrue(d, hn::Eq(v, v))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(kLargest ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v));
  }
};

template <typename Op>
HWY_INLINE double ReduceRow(const float* x, int64_t count) {
  double total = Op::kStart;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + (4 * kLanes * kRun));
    Floats a = Splat(Op::kStart);
    Floats b = a;
    Floats c = a;
    Floats d = a;
    for (; i + (4 * kLanes) <= end; i += 4 * kLanes) {
      a = Op::Combine(a, LoadFloats(x + i));
      b = Op::Combine(b, LoadFloats(x + i + kLanes));
      c = Op::Combine(c, LoadFloats(x + i + (2 * kLanes)));
      d = Op::Combine(d, LoadFloats(x + i + (3 * kLanes)));
    }
    for (; i + kLanes <= end; i += kLanes) a = Op::Combine(a, LoadFloats(x + i));
    if (i < end) b = Op::Combine(b, LoadFirstOr(x + i, end - i, Op::kStart));
    i = end;
    total = Op::Combine(total, Op::Lanes(Op::Combine(Op::Combine(a, b), Op::Combine(c, d))));
  }
  return total;
}

template <typename Op>
HWY_INLINE void ReduceStrip(const float* x, int64_t count, int64_t stride, int64_t width,
                            double factor, float* y) {
  double totals[kStrip];
  float run[kStrip];
  std::fill_n(totals, width, Op::kStart);
  for (int64_t first = 0; first < count; first += kRun) {
    for (int64_t j = 0; j < width; j += kLanes) StoreFloats(Splat(Op::kStart), run + j);
    for (int64_t i = first; i < std::min(count, first + kRun); ++i) {
      const float* row = x + (i * stride);
      ForVectors(width, [&](int64_t j, auto lanes) HWY_ATTR {
        StoreFloats(Op::Combine(LoadFloats(run + j), lanes.Load(row + j)), run + j);
      });
    }
    for (int64_t j = 0; j < width; ++j) totals[j] = Op::Combine(totals[j], run[j]);
  }
  for (int64_t j = 0; j < width; ++j) y[j] = static_cast<float>(totals[j] * factor);
}

template <typename Op>
void ReduceAll(const float* x, float* y, const AxisSplit& split, double factor, ThreadPool* pool) {
  const int64_t count = split.count;
  const int64_t inner = split.inner;
  const int64_t strips = DivideUp(inner, kStrip);
  const int64_t cost = (count * std::min(inner, kStrip) / 2) + 8;
  ForRanges(pool, split.outer * strips, cost, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t task = begin; task < end; ++task) {
      if (inner == 1) {
        y[task] = static_cast<float>(ReduceRow<Op>(x + (task * count), count) * factor);
        continue;
      }
      const int64_t outer = task / strips;
      const int64_t column = task % strips * kStrip;
      ReduceStrip<Op>(x + (outer * count * inner) + column, count, inner,
                      std::min(kStrip, inner - column), factor, y + (outer * inner) + column);
    }
  });
}

void Reduce(ReduceOp op, const float* x, float* y, const AxisSplit& split, ThreadPool* pool) {
  if (op == ReduceOp::kMax) return ReduceAll<Extreme<true>>(x, y, split, 1, pool);
  if (op == ReduceOp::kMin) return ReduceAll<Extreme<false>>(x, y, split, 1, pool);
  const double factor = op == ReduceOp::kMean ? 1 / static_cast<double>(split.count) : 1;
  ReduceAll<Sum>(x, y, split, factor, pool);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void Reduce(ReduceOp op, const float* x, float* y, const AxisSplit& split, ThreadPool* pool) {
  SIMD_DISPATCH(Reduce)(op, x, y, split, pool);
}

}  // namespace openatc
#endif
