#include "kernels/vector/reduce.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/transpose.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/reduce.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The most terms that one float accumulates.
constexpr int64_t kRun = 32;
// The most columns of a strided reduction that one step covers.
constexpr int64_t kStrip = 512;
// A row of up to this length takes one lane, and not a vector of its own.
constexpr int64_t kShortRow = kLanes == 1 ? 1 : 24;
// Up to this length, combining a vector's lanes would take as long as reading the row.
constexpr int64_t kMediumRow = 12 * kLanes;
// Where the outputs are too few to share out, threads take parts of the axis. These are the most
// partial results, and the least floats in a part.
constexpr int64_t kPartials = 768;
constexpr int64_t kLeastPart = 32768;

template <bool kSquares>
struct Sum {
  using Total = double;
  using OfPartials = Sum<false>;
  static constexpr float kStart = 0;
  static HWY_INLINE Floats Term(Floats x) { return kSquares ? x * x : x; }
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return a + b; }
  static double Combine(double a, double b) { return a + b; }
  static HWY_INLINE float Lanes(Floats v) { return SumLanes(v); }
};

template <bool kLargest>
struct Extreme {
  using Total = float;
  using OfPartials = Extreme;
  static constexpr float kStart = kLargest ? -kInfinity : kInfinity;
  static HWY_INLINE Floats Term(Floats x) { return x; }
  static HWY_INLINE Floats Combine(Floats a, Floats b) {
    return kLargest ? MaxOrNaN(a, b) : MinOrNaN(a, b);
  }
  static float Combine(float a, float b) {
    const float extreme = (kLargest ? a < b : b < a) ? b : a;
    return b != b ? b : extreme;
  }
  static HWY_INLINE float Lanes(Floats v) {
    const FloatTag d;
    if (!hn::AllTrue(d, hn::Eq(v, v))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(kLargest ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v));
  }
};

template <typename Op>
HWY_INLINE typename Op::Total ReduceRow(const float* x, int64_t count) {
  typename Op::Total total = Op::kStart;
  const auto term = [x](int64_t i) HWY_ATTR { return Op::Term(LoadFloats(x + i)); };
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + (4 * kLanes * kRun));
    Floats a = Splat(Op::kStart);
    Floats b = a;
    Floats c = a;
    Floats d = a;
    for (; i + (4 * kLanes) <= end; i += 4 * kLanes) {
      a = Op::Combine(a, term(i));
      b = Op::Combine(b, term(i + kLanes));
      c = Op::Combine(c, term(i + (2 * kLanes)));
      d = Op::Combine(d, term(i + (3 * kLanes)));
    }
    for (; i + kLanes <= end; i += kLanes) a = Op::Combine(a, term(i));
    if (i < end) b = Op::Combine(b, Op::Term(LoadFirstOr(x + i, end - i, Op::kStart)));
    i = end;
    total = Op::Combine(total, Op::Lanes(Op::Combine(Op::Combine(a, b), Op::Combine(c, d))));
  }
  return total;
}

// Each row gets a lane, by way of a transposed block.
template <typename Op>
HWY_NOINLINE void ReduceShortRows(const float* x, int64_t rows, int64_t count, float divisor,
                                  float* y) {
  constexpr int64_t kRoom = 2048;
  alignas(64) float block[kRoom];
  const int64_t pitch = kRoom / count / kLanes * kLanes;
  for (int64_t first = 0; first < rows; first += pitch) {
    const int64_t size = std::min(pitch, rows - first);
    TransposeFloats(x + (first * count), size, count, count, block, pitch);
    ForVectors(size, [&](int64_t i, auto lanes) HWY_ATTR {
      Floats total = Splat(Op::kStart);
      for (int64_t k = 0; k < count; ++k) {
        total = Op::Combine(total, Op::Term(lanes.Load(block + (k * pitch) + i)));
      }
      lanes.Store(divisor == 1 ? total : total / Splat(divisor), y + first + i);
    });
  }
}

// Each row is folded into one vector, which is then a short row.
template <typename Op>
HWY_NOINLINE void ReduceMediumRows(const float* x, int64_t rows, int64_t count, float divisor,
                                   float* y) {
  constexpr int64_t kRows = 64;
  alignas(64) float folded[kRows * kLanes];
  for (int64_t first = 0; first < rows; first += kRows) {
    const int64_t size = std::min(kRows, rows - first);
    for (int64_t row = 0; row < size; ++row, x += count) {
      Floats total = Splat(Op::kStart);
      ForVectors(count, [&](int64_t i, auto lanes) HWY_ATTR {
        total = Op::Combine(total, Op::Term(lanes.Or(lanes.Load(x + i), Op::kStart)));
      });
      StoreFloats(total, folded + (row * kLanes));
    }
    ReduceShortRows<typename Op::OfPartials>(folded, size, kLanes, divisor, y + first);
  }
}

// Combines `count` rows of `width` floats with `totals`. Memory is read four rows at a time.
template <typename Op>
HWY_NOINLINE void AddRows(const float* x, int64_t count, int64_t stride, int64_t width,
                          typename Op::Total* totals) {
  alignas(64) float run[kStrip];
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + (4 * kRun));
    for (int64_t j = 0; j < width; j += kLanes) StoreFloats(Splat(Op::kStart), run + j);
    for (; i + 4 <= end; i += 4) {
      const float* row = x + (i * stride);
      ForVectors(width, [&](int64_t j, auto lanes) HWY_ATTR {
        const auto term = [&](int64_t k)
                              HWY_ATTR { return Op::Term(lanes.Load(row + (k * stride) + j)); };
        const Floats four =
            Op::Combine(Op::Combine(term(0), term(1)), Op::Combine(term(2), term(3)));
        StoreFloats(Op::Combine(LoadFloats(run + j), four), run + j);
      });
    }
    for (; i < end; ++i) {
      const float* row = x + (i * stride);
      ForVectors(width, [&](int64_t j, auto lanes) HWY_ATTR {
        StoreFloats(Op::Combine(LoadFloats(run + j), Op::Term(lanes.Load(row + j))), run + j);
      });
    }
    for (int64_t j = 0; j < width; ++j) totals[j] = Op::Combine(totals[j], run[j]);
  }
}

// How many rows without gaps to take as one, so that it has enough vectors, and whole ones if it
// can.
int64_t RowsToJoin(int64_t count, int64_t width) {
  const int64_t whole = kLanes / std::gcd(width, kLanes);
  const int64_t enough = DivideUp(kStrip / 4, width);
  const int64_t rows =
      RoundUpTo(enough, whole) * width <= kStrip ? RoundUpTo(enough, whole) : enough;
  return count >= 16 * rows ? rows : 1;
}

// The results are the first `width` of `totals`, which has room for kStrip.
template <typename Op>
void ReduceStrip(const float* x, int64_t count, int64_t stride, int64_t width,
                 typename Op::Total* totals) {
  const int64_t joined = stride == width ? RowsToJoin(count, width) : 1;
  std::fill_n(totals, joined * width, Op::kStart);
  if (joined == 1) return AddRows<Op>(x, count, stride, width, totals);
  AddRows<Op>(x, count / joined, joined * width, joined * width, totals);
  const int64_t rest = count % joined;
  AddRows<Op>(x + ((count - rest) * width), 1, 0, rest * width, totals);
  for (int64_t k = 1; k < joined; ++k) {
    for (int64_t j = 0; j < width; ++j) totals[j] = Op::Combine(totals[j], totals[(k * width) + j]);
  }
}

template <typename Op>
HWY_NOINLINE void ReduceInParts(const float* x, float* y, const AxisSplit& split, int64_t parts,
                                double factor, ThreadPool* pool) {
  const int64_t outer = split.outer;
  const int64_t count = split.count;
  const int64_t inner = split.inner;
  typename Op::Total partials[kPartials];
  const auto reduce = [&](int64_t begin, int64_t end) HWY_ATTR {
    alignas(64) typename Op::Total totals[kStrip];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = count * task / parts;
      ReduceStrip<Op>(x + (first * inner), (count * (task + 1) / parts) - first, inner, inner,
                      totals);
      std::copy_n(totals, inner, partials + (task * inner));
    }
  };
  ForRanges(pool, outer * parts, count / parts * inner / 2, reduce);
  for (int64_t i = 0; i < outer * inner; ++i) {
    const auto* partial = partials + (i / inner * parts * inner) + (i % inner);
    typename Op::Total total = Op::kStart;
    for (int64_t k = 0; k < parts; ++k) total = Op::Combine(total, partial[k * inner]);
    y[i] = static_cast<float>(total * factor);
  }
}

template <typename Op>
void ReduceAll(const float* x, float* y, const AxisSplit& split, int64_t divisor,
               ThreadPool* pool) {
  const int64_t count = split.count;
  const int64_t inner = split.inner;
  if (split.outer * inner == 0) return;
  const double factor = 1 / static_cast<double>(divisor);
  if (inner == 1) {
    return ForRanges(pool, split.outer, (count / 4) + 4, [&](int64_t begin, int64_t end) HWY_ATTR {
      if (count >= 1 && count <= kShortRow) {
        return ReduceShortRows<Op>(x + (begin * count), end - begin, count,
                                   static_cast<float>(divisor), y + begin);
      }
      if (kLanes >= 8 && count >= 1 && count <= kMediumRow) {
        return ReduceMediumRows<Op>(x + (begin * count), end - begin, count,
                                    static_cast<float>(divisor), y + begin);
      }
      for (int64_t row = begin; row < end; ++row) {
        y[row] = static_cast<float>(ReduceRow<Op>(x + (row * count), count) * factor);
      }
    });
  }
  const int64_t parts = std::min(kPartials / (split.outer * inner), count * inner / kLeastPart);
  if (parts > 1) {
    const auto even = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min<int64_t>(parts, 16)));
    return ReduceInParts<Op>(x, y, split, even, factor, pool);
  }
  // One image has at least two strips, for two threads.
  const bool is_alone = split.outer == 1 && count * inner >= 2 * kLeastPart;
  const int64_t width =
      RoundUpTo(DivideUp(inner, std::max<int64_t>(DivideUp(inner, kStrip), is_alone ? 2 : 1)), 16);
  const int64_t strips = DivideUp(inner, width);
  const int64_t cost = (count * std::min(inner, width) / 2) + 8;
  ForRanges(pool, split.outer * strips, cost, [&](int64_t begin, int64_t end) HWY_ATTR {
    alignas(64) typename Op::Total totals[kStrip];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / strips;
      const int64_t column = task % strips * width;
      const int64_t size = std::min(width, inner - column);
      ReduceStrip<Op>(x + (outer * count * inner) + column, count, inner, size, totals);
      float* to = y + (outer * inner) + column;
      for (int64_t j = 0; j < size; ++j) to[j] = static_cast<float>(totals[j] * factor);
    }
  });
}

void Reduce(ReduceOp op, const float* x, float* y, const AxisSplit& split, ThreadPool* pool) {
  if (op == ReduceOp::kMax) return ReduceAll<Extreme<true>>(x, y, split, 1, pool);
  if (op == ReduceOp::kMin) return ReduceAll<Extreme<false>>(x, y, split, 1, pool);
  if (op == ReduceOp::kSumOfSquares) return ReduceAll<Sum<true>>(x, y, split, 1, pool);
  ReduceAll<Sum<false>>(x, y, split, op == ReduceOp::kMean ? split.count : 1, pool);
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
