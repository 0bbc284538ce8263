#include "kernels/vector/resampler.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/shares.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/resampler.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

void BlendElements(const int64_t* positions, const float* weights, int64_t taps, int64_t count,
                   const float* x, int64_t mask, float* y) {
  if (taps == 1) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(y + i, x + (positions[i] & mask), sizeof(*y));
    return;
  }
  WithTaps<2, 4>(taps, [&](auto n) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i, positions += n, weights += n) {
      float sum = x[positions[0] & mask] * weights[0];
      for (int64_t tap = 1; tap < n; ++tap) sum += x[positions[tap] & mask] * weights[tap];
      y[i] = sum;
    }
  });
}

// The outputs [first, first + count) of one line. Input i is row i & mask of `x`.
void BlendRows(const ResamplePass& pass, int64_t first, int64_t count, const float* x, int64_t mask,
               float* y) {
  const int64_t inner = pass.inner;
  const int64_t taps = pass.table.taps;
  const int64_t* positions = &pass.table.positions[first * taps];
  const float* weights = taps == 1 ? nullptr : &pass.table.weights[first * taps];
  if (inner == 1) return BlendElements(positions, weights, taps, count, x, mask, y);
  if (taps == 1) {
    for (int64_t row = 0; row < count; ++row, y += inner) {
      const float* from = x + ((positions[row] & mask) * inner);
      ForVectorPairs(inner, [=](int64_t i, int64_t j, auto lanes) HWY_ATTR {
        lanes.Store(lanes.Load(from + i), y + i);
        if (j != i) lanes.Store(lanes.Load(from + j), y + j);
      });
    }
    return;
  }
  WithTaps<2, 4>(taps, [&](auto n) HWY_ATTR {
    for (int64_t row = 0; row < count; ++row, positions += n, weights += n, y += inner) {
      // The first taps stay in registers.
      constexpr int64_t kHeld =
          std::is_same_v<decltype(n), std::integral_constant<int64_t, 4>> ? 4 : 2;
      const float* held[kHeld];
      Floats factors[kHeld];
      for (int64_t tap = 0; tap < kHeld; ++tap) {
        held[tap] = x + ((positions[tap] & mask) * inner);
        factors[tap] = Splat(weights[tap]);
      }
      ForVectorPairs(inner, [&](int64_t i, int64_t j, auto lanes) HWY_ATTR {
        Floats a = lanes.Load(held[0] + i) * factors[0];
        Floats b = lanes.Load(held[0] + j) * factors[0];
        for (int64_t tap = 1; tap < kHeld; ++tap) {
          a = hn::MulAdd(lanes.Load(held[tap] + i), factors[tap], a);
          b = hn::MulAdd(lanes.Load(held[tap] + j), factors[tap], b);
        }
        for (int64_t tap = kHeld; tap < n; ++tap) {
          const float* from = x + ((positions[tap] & mask) * inner);
          a = hn::MulAdd(lanes.Load(from + i), Splat(weights[tap]), a);
          b = hn::MulAdd(lanes.Load(from + j), Splat(weights[tap]), b);
        }
        lanes.Store(a, y + i);
        if (j != i) lanes.Store(b, y + j);
      });
    }
  });
}

#if HWY_TARGET == HWY_SCALAR
ShuffleTable PlanShuffles(const ResamplePass& /*pass*/) { return {}; }
#else
constexpr int64_t kMostShuffleEntries = 1 << 20;

// Lanes of `low`, followed by `high` if kVectors is 2.
template <int kVectors>
HWY_INLINE Floats PickLanes(Floats low, Floats high, Ints lanes) {
  const FloatTag d;
  if constexpr (kVectors == 1) return hn::TableLookupLanes(low, hn::IndicesFromVec(d, lanes));
#if HWY_TARGET <= HWY_AVX3
  return Floats{_mm512_permutex2var_ps(low.raw, lanes.raw, high.raw)};
#else
  const Ints last = hn::Set(IntTag(), kLanes - 1);
  const auto within = hn::IndicesFromVec(d, lanes & last);
  return hn::IfThenElse(hn::RebindMask(d, hn::Gt(lanes, last)), hn::TableLookupLanes(high, within),
                        hn::TableLookupLanes(low, within));
#endif
}

template <int kVectors>
void ShuffleLines(const ResamplePass& pass, const ShuffleTable& table, const float* x,
                  int64_t lines, float* y) {
  const int64_t inputs = pass.input_line();
  const int64_t outputs = pass.output_line();
  const bool is_short = inputs < kVectors * kLanes;
  const auto run = [&](auto taps) HWY_ATTR {
    for (int64_t line = 0; line < lines; ++line, x += inputs, y += outputs) {
      const int32_t* start = table.starts.data();
      const int32_t* lanes = table.lanes.data();
      const float* weights = table.weights.data();
      for (int64_t i = 0; i < outputs; i += kLanes, lanes += taps * kLanes) {
        const float* from = x + *start++;
        const float* last = from + ((kVectors - 1) * kLanes);
        const Floats high = is_short ? LoadFirst(last, inputs - (last - from)) : LoadFloats(last);
        const Floats low = kVectors == 1 ? high : LoadFloats(from);
        const auto pick = [&](int64_t tap) HWY_ATTR {
          return PickLanes<kVectors>(low, high, hn::LoadU(IntTag(), lanes + (tap * kLanes)));
        };
        Floats sum = pick(0);
        if (taps > 1) {
          sum *= LoadFloats(weights);
          for (int64_t tap = 1; tap < taps; ++tap) {
            sum = hn::MulAdd(pick(tap), LoadFloats(weights + (tap * kLanes)), sum);
          }
          weights += taps * kLanes;
        }
        if (outputs < kLanes) {
          StoreFirst(sum, y, outputs);
        } else {
          StoreFloats(sum, y + std::min(i, outputs - kLanes));
        }
      }
    }
  };
  if (pass.table.taps == 1) return run(std::integral_constant<int64_t, 1>());
  WithTaps<2, 4>(pass.table.taps, run);
}

ShuffleTable PlanShuffles(const ResamplePass& pass) {
  const int64_t taps = pass.table.taps;
  const int64_t outputs = pass.output_line();
  if (pass.inner >= kLanes || std::max(pass.input_line(), outputs * taps) > kMostShuffleEntries) {
    return {};
  }
  ShuffleTable table;
  int64_t reach = 0;
  for (int64_t i = 0; i < outputs; i += kLanes) {
    // The last vector overlaps the one before it.
    const int64_t first = std::max<int64_t>(0, std::min(i, outputs - kLanes));
    for (int64_t k = 0; k < taps * kLanes; ++k) {
      const int64_t output = std::min(first + (k % kLanes), outputs - 1);
      const int64_t entry = (output / pass.inner * taps) + (k / kLanes);
      table.lanes.push_back(
          static_cast<int32_t>((pass.table.positions[entry] * pass.inner) + (output % pass.inner)));
      if (taps > 1) table.weights.push_back(pass.table.weights[entry]);
    }
    const auto [least, most] =
        std::minmax_element(table.lanes.end() - (taps * kLanes), table.lanes.end());
    table.starts.push_back(*least);
    reach = std::max<int64_t>(reach, *most - *least + 1);
    if (reach > 2 * kLanes) return {};
  }
  // No load may pass the end of the line.
  const auto latest =
      static_cast<int32_t>(std::max<int64_t>(0, pass.input_line() - RoundUpTo(reach, kLanes)));
  for (int32_t& start : table.starts) start = std::min(start, latest);
  for (size_t k = 0; k < table.lanes.size(); ++k)
    table.lanes[k] -= table.starts[k / (taps * kLanes)];
  table.run = reach > kLanes ? ShuffleLines<2> : ShuffleLines<1>;
  return table;
}
#endif

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// The rows between the outermost pass and the others, unless the filter's taps need more.
constexpr int64_t kRingFloats = 4096;
// A band writes about this much at most, so that one plane is enough for several threads.
constexpr int64_t kBandFloats = 16384;
constexpr int64_t kLineFloats = 16;
constexpr int64_t kAllRows = -1;

}  // namespace

Resampler::Resampler(std::vector<ResamplePass> passes, bool outermost_is_first)
    : outermost_is_first_(outermost_is_first), inner_(std::move(passes)) {
  ResamplePass& front = inner_.front();
  if (inner_.size() == 1 && front.inner < kLineFloats) {
    // Only shuffles fill the vectors, and they take whole lines. So the lines are the rows.
    outermost_ = {.inner = front.input_line(), .table = {front.outer, front.outer}};
  } else {
    const auto which = outermost_is_first_ ? inner_.begin() : inner_.end() - 1;
    outermost_ = std::move(*which);
    inner_.erase(which);
  }
  const ResampleTable<float>& table = outermost_.table;
  const int64_t rows =
      outermost_.outer * (outermost_is_first_ ? table.output_size : table.input_size);
  int64_t between = 0;
  for (ResamplePass& pass : inner_) {
    pass.outer /= rows;
    shuffles_.push_back(SIMD_DISPATCH(PlanShuffles)(pass));
    if (&pass != &inner_.back()) between = std::max(between, pass.outer * pass.output_line());
  }
  input_row_ = inner_.empty() ? outermost_.inner : inner_[0].outer * inner_[0].input_line();
  output_row_ = inner_.empty() ? input_row_ : inner_.back().outer * inner_.back().output_line();
  if (table.taps == 0) return;
  ring_rows_ = std::bit_floor<uint64_t>(std::max<int64_t>(1, kRingFloats / outermost_.inner));
  if (!outermost_is_first_) {
    const int64_t window = std::min(table.taps, table.input_size);
    ring_rows_ = std::max<int64_t>(ring_rows_, std::bit_ceil<uint64_t>(window));
  }
  if (!inner_.empty()) ring_floats_ = RoundUpTo(ring_rows_ * outermost_.inner, kLineFloats);
  spare_floats_ = RoundUpTo(ring_rows_ * between, kLineFloats);
  ListBands();
}

void Resampler::ListBands() {
  const ResampleTable<float>& table = outermost_.table;
  for (int64_t row = 0; row < table.output_size; ++row) {
    const int64_t* positions = &table.positions[row * table.taps];
    const auto [least, most] = std::minmax_element(positions, positions + table.taps);
    if (!bands_.empty()) {
      Band& last = bands_.back();
      const Band longer{last.first, last.count + 1, std::min(last.low, *least),
                        std::max(last.high, *most + 1)};
      const int64_t held = outermost_is_first_ ? longer.count : longer.high - longer.low;
      if (held <= ring_rows_ && last.count * output_row_ < kBandFloats) {
        last = longer;
        continue;
      }
    }
    bands_.push_back({row, 1, *least, *most + 1});
  }
}

void Resampler::RunInner(const float* x, int64_t rows, float* y, float* spare) const {
  const auto blend = SIMD_DISPATCH(BlendRows);
  for (size_t i = 0; i < inner_.size(); ++i) {
    const ResamplePass& pass = inner_[i];
    const int64_t lines = rows * pass.outer;
    float* to = i + 1 == inner_.size() ? y : spare + (i % 2 * spare_floats_);
    if (shuffles_[i].run != nullptr) {
      shuffles_[i].run(pass, shuffles_[i], x, lines, to);
    } else {
      for (int64_t line = 0; line < lines; ++line) {
        blend(pass, 0, pass.table.output_size, x + (line * pass.input_line()), kAllRows,
              to + (line * pass.output_line()));
      }
    }
    x = to;
  }
}

void Resampler::RunBands(const float* x, float* y, float* scratch, int64_t begin,
                         int64_t end) const {
  const auto blend = SIMD_DISPATCH(BlendRows);
  float* ring = scratch;
  float* spare = scratch + ring_floats_;
  int64_t plane = begin / std::ssize(bands_);
  size_t index = begin % bands_.size();
  // The input rows that the ring holds, after the inner passes. The next band needs some of them.
  int64_t low = 0;
  int64_t high = 0;
  for (; begin < end; ++begin) {
    const Band& band = bands_[index];
    const float* from = x + (plane * outermost_.table.input_size * input_row_);
    float* to = y + (((plane * outermost_.table.output_size) + band.first) * output_row_);
    if (outermost_is_first_) {
      blend(outermost_, band.first, band.count, from, kAllRows, inner_.empty() ? to : ring);
      RunInner(ring, band.count, to, spare);
    } else {
      if (band.low < low || band.low > high) high = band.low;
      low = band.low;
      while (high < band.high) {
        const int64_t slot = high & (ring_rows_ - 1);
        const int64_t rows = std::min(band.high - high, ring_rows_ - slot);
        RunInner(from + (high * input_row_), rows, ring + (slot * output_row_), spare);
        high += rows;
      }
      blend(outermost_, band.first, band.count, ring, ring_rows_ - 1, to);
    }
    if (++index < bands_.size()) continue;
    index = 0;
    low = high = 0;
    ++plane;
  }
}

void Resampler::Run(const float* x, float* y, float* scratch, ThreadPool& pool) const {
  const int64_t row_cost = input_row_ + output_row_;
  if (bands_.empty()) {
    pool.ParallelFor(outermost_.table.output_size, row_cost, [&](int64_t begin, int64_t end) {
      RunInner(x + (begin * input_row_), end - begin, y + (begin * output_row_), nullptr);
    });
    return;
  }
  ForShares(pool, outermost_.outer * std::ssize(bands_),
            row_cost * outermost_.table.output_size / std::ssize(bands_),
            [&](int64_t begin, int64_t end, int worker) {
              RunBands(x, y, scratch + ScratchFloats(worker), begin, end);
            });
}

}  // namespace openatc
#endif
