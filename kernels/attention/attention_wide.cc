// Queries, scores and results are held transposed, with a lane for each query. So the softmax needs
// no sum across lanes, and keys and values are broadcast from wherever they lie, never packed.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/attention/row_block.h"
#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention_wide.cc"
#include <hwy/foreach_target.h>

#include "kernels/attention/scores-inl.h"
#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// From one line of a transposed array to the next.
constexpr int64_t kLine = kMaxBlockRows;
constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

// c = a * b, plus c times each lane's factor if there are `factors`. `b` and `c` are transposed
// arrays. Element (i, k) of `a` is a[i * line_stride + k * step].
struct Product {
  const float* a;
  int64_t lines;
  int64_t line_stride;
  int64_t depth;
  int64_t step;
  const float* b;
  float* c;
  const float* factors;
};

template <int kLines, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void MultiplyTile(const Product& p, int64_t line, int64_t lane) {
  Floats sums[kLines][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kLines * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
  const int64_t stride = p.line_stride;
  const int64_t step = p.step;
  const float* const a = p.a + (line * stride);
  const float* b = p.b + lane;
  int64_t k = 0;
#pragma GCC unroll 2
  for (int64_t left = p.depth; left > 0; --left, k += step, b += kLine) {
    Opaque(k);
    Floats lanes[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) lanes[v] = LoadFloats(b + (v * kLanes));
#pragma GCC unroll 6
    for (int i = 0; i < kLines; ++i) {
      const Floats x = Splat((a + (i * stride))[k]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) Accumulate(x, lanes[v], sums[i][v]);
    }
  }
  float* const c = p.c + (line * kLine) + lane;
  if (const float* factors = p.factors; factors != nullptr) {
#pragma GCC unroll 24
    for (int i = 0; i < kLines * kVectors; ++i) {
      const int64_t column = i % kVectors * kLanes;
      Accumulate(LoadFloats(c + (i / kVectors * kLine) + column),
                 LoadFloats(factors + lane + column), sums[i / kVectors][i % kVectors]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kLines * kVectors; ++i) {
    StoreFloats(sums[i / kVectors][i % kVectors],
                c + (i / kVectors * kLine) + (i % kVectors * kLanes));
  }
}

// For the lanes from `lane` to `end`, in tiles of kVectors and then narrower ones.
template <int kVectors = kTileVectors>
void Multiply(const Product& p, int64_t lane, int64_t end) {
  for (; lane + (kVectors * kLanes) <= end; lane += kVectors * kLanes) {
    int64_t line = 0;
    for (; p.lines - line >= 6 && p.lines - line != 8; line += 6) {
      MultiplyTile<6, kVectors>(p, line, lane);
    }
    for (; p.lines - line >= 4; line += 4) MultiplyTile<4, kVectors>(p, line, lane);
    for (; line < p.lines; ++line) MultiplyTile<1, kVectors>(p, line, lane);
  }
  if constexpr (kVectors > 1) Multiply<kVectors - 1>(p, lane, end);
}

// Calls visit(column, vector) for `count` columns of kLanes rows, which load(row, column, lanes)
// reads.
template <typename Load, typename Visit>
HWY_INLINE void ForColumns(int64_t count, const Load& load, const Visit& visit) {
  ForVectors(count, [&](int64_t first, auto lanes) HWY_ATTR {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (int64_t row = 0; row < kLanes; ++row) square[row] = load(row, first, lanes);
    TransposeSquare(square);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      if (first + i < count) visit(first + i, square[i]);
    }
  });
}

// The scores of one vector of queries for one block of keys. They still lack `scale`.
struct Scores {
  // Replaces each by change(key, its unscaled value, the scale).
  template <typename Change>
  HWY_INLINE void Update(const Change& change) {
    const Floats factor = Splat(std::exchange(scale, 1));
    for (int64_t key = 0; key < keys; ++key) {
      StoreFloats(change(key, LoadFloats(lines + (key * kLine)), factor), lines + (key * kLine));
    }
  }

  // The same, with each query's own element of an operand in place of the key.
  template <typename T, typename Load, typename Change>
  HWY_INLINE void UpdateBy(const T* QueryRow::* operand, int64_t stride, const Load& load,
                           const Change& change) {
    const T* const shared = rows[0].*operand;
    if (std::all_of(rows, rows + kLanes, [&](auto& row) { return row.*operand == shared; })) {
      return Update([&](int64_t key, Floats score, Floats factor) HWY_ATTR {
        return change(Splat(shared[(first + key) * stride]), score, factor);
      });
    }
    const Floats factor = Splat(std::exchange(scale, 1));
    ForColumns(
        keys,
        [&](int64_t row, int64_t key, auto lanes) HWY_ATTR {
          const T* from = rows[row].*operand;
          return stride != 0 ? load(from + first + key, lanes) : Splat(*from);
        },
        [&](int64_t key, Floats value) HWY_ATTR {
          float* line = lines + (key * kLine);
          StoreFloats(change(value, LoadFloats(line), factor), line);
        });
  }

  const QueryRow* rows;
  int64_t first;
  int64_t keys;
  float* lines;
  float scale;
};

[[gnu::flatten]] HWY_NOINLINE void ApplyMasks(const AttentionArgs& args, Scores& shared) {
  Scores scores = shared;
  if (const float cap = args.softcap; cap != 0) {
    scores.Update([=](int64_t, Floats x, Floats scale)
                      HWY_ATTR { return SoftCapped(x * scale, cap); });
  }
  if (args.keep.data != nullptr) {
    scores.UpdateBy(
        &QueryRow::keep, args.keep.column_stride,
        [](const bool* from, auto lanes) HWY_ATTR { return LoadBools(from, lanes); },
        [fill = args.fill](Floats kept, Floats x, Floats scale)
            HWY_ATTR { return KeptOr(kept, x * scale, fill); });
  }
  if (args.mask.data != nullptr) {
    scores.UpdateBy(
        &QueryRow::mask, args.mask.column_stride,
        [](const float* from, auto lanes) HWY_ATTR { return lanes.Load(from); },
        [](Floats mask, Floats x, Floats scale) HWY_ATTR { return hn::MulAdd(x, scale, mask); });
  }
  shared.scale = scores.scale;
}

HWY_INLINE void HideOutsideWindows(Scores& scores) {
  // Windows only move forward from row to row.
  if (scores.rows[kLanes - 1].begin <= scores.first &&
      scores.rows[0].end >= scores.first + scores.keys) {
    return;
  }
  const auto bounds = [&](int64_t QueryRow::* bound) HWY_ATTR {
    HWY_ALIGN float keys[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) {
      keys[i] = static_cast<float>(scores.rows[i].*bound - scores.first);
    }
    return LoadFloats(keys);
  };
  const Floats begins = bounds(&QueryRow::begin);
  const Floats ends = bounds(&QueryRow::end);
  scores.Update([&](int64_t key, Floats x, Floats scale) HWY_ATTR {
    const Floats place = Splat(static_cast<float>(key));
    return hn::IfThenElse(hn::And(hn::Ge(place, begins), hn::Lt(place, ends)), x * scale,
                          Splat(-kInfinity));
  });
}

// The running softmaxes, a lane each.
struct Softmaxes {
  alignas(64) float largest[kMaxBlockRows];
  alignas(64) float sums[kMaxBlockRows];
  alignas(64) float factors[kMaxBlockRows];  // by which the last block shrank the earlier weights
};

[[gnu::flatten]] void Weigh(const RowBlock& block, Scores scores, Softmaxes& state, int64_t lane) {
  ApplyMasks(*block.args, scores);
  HideOutsideWindows(scores);
  const Floats before = LoadFloats(state.largest + lane);
  // Two chains, so that neither waits for the other.
  Floats largest = before;
  Floats other = before;
  scores.Update([&](int64_t, Floats x, Floats scale) HWY_ATTR {
    const Floats score = x * scale;
    other = std::exchange(largest, hn::Max(other, score));
    return score;
  });
  largest = hn::Max(largest, other);
  const Floats origin = OriginOf(largest);
  const float least_power = block.least_power;
  Floats sum = Splat(0);
  scores.Update([&](int64_t, Floats score, Floats) HWY_ATTR {
    const Floats weight = WeightOf(score, origin, least_power);
    sum += weight;
    return weight;
  });
  const Floats factor = WeightOf(before, origin, least_power);
  StoreFloats(largest, state.largest + lane);
  StoreFloats(factor, state.factors + lane);
  sum = hn::MulAdd(LoadFloats(state.sums + lane), factor, sum);
  // With all keys at hand, the weights are divided first, and round as a separate Softmax's do.
  if (scores.keys == block.end - block.begin) {
    const Floats inverse = Splat(1) / std::exchange(sum, Splat(1));
    scores.Update([=](int64_t, Floats weight, Floats) HWY_ATTR { return weight * inverse; });
  }
  StoreFloats(sum, state.sums + lane);
}

[[gnu::flatten]] void LoadQueries(const RowBlock& block, int64_t lane, float* queries) {
  const Floats scale = Splat(block.query_scale);
  ForColumns(
      block.args->depth,
      [&](int64_t row, int64_t i, auto lanes)
          HWY_ATTR { return lanes.Load(block.rows[lane + row].q + i); },
      [&](int64_t i, Floats q) HWY_ATTR { StoreFloats(q * scale, queries + (i * kLine) + lane); });
}

// Returns a bit for each lane whose result is not finite.
[[gnu::flatten]] uint64_t StoreResults(const RowBlock& block, int64_t lane, const float* results,
                                       const Softmaxes& state) {
  const int64_t count = block.args->value_depth;
  const Floats inverse = Splat(1) / LoadFloats(state.sums + lane);
  Floats probe = Splat(0);
  ForVectors(count, [&](int64_t first, auto lanes) HWY_ATTR {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      square[i] = LoadFloats(results + (std::min(first + i, count - 1) * kLine) + lane) * inverse;
      probe = hn::Or(probe, square[i] * Splat(0));
    }
    TransposeSquare(square);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) lanes.Store(square[i], block.rows[lane + i].y + first);
  });
  uint64_t bits = 0;
  hn::StoreMaskBits(FloatTag(), hn::IsNaN(probe), reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

uint64_t AttendWide(RowBlock& block, float* scratch) {
  const AttentionArgs& args = *block.args;
  float* const queries = scratch + WidenedFloats(args);
  float* const scores = queries + (args.depth * kLine);
  float* const results = scores + (kKeyBlock * kLine);
  // Spare lanes repeat the last row, down to storing its result again.
  const int64_t width = RoundUpTo(block.count, kLanes);
  std::fill(block.rows + block.count, block.rows + width, block.rows[block.count - 1]);
  Softmaxes state;
  for (int64_t lane = 0; lane < width; ++lane) {
    const RunningSoftmax start = block.softmax[std::min(lane, block.count - 1)];
    state.largest[lane] = start.largest;
    state.sums[lane] = start.sum;
  }
  for (int64_t lane = 0; lane < width; lane += kLanes) LoadQueries(block, lane, queries);

  const int64_t total = block.end - block.begin;
  const int64_t step = RoundUpTo(DivideUp(total, DivideUp(total, kKeyBlock)), 6);
  for (int64_t first = block.begin; first < block.end; first += step) {
    const int64_t keys = std::min(step, block.end - first);
    const KeyRows k = block.Keys(first, keys, scratch);
    Multiply({k.data, keys, k.row_stride, args.depth, k.column_stride, queries, scores, nullptr}, 0,
             width);
    for (int64_t lane = 0; lane < width; lane += kLanes) {
      Weigh(block, {block.rows + lane, first, keys, scores + lane, block.score_scale}, state, lane);
    }
    const KeyRows v = block.Values(first, keys, scratch);
    Multiply({v.data, args.value_depth, v.column_stride, keys, v.row_stride, scores, results,
              first > block.begin ? state.factors : nullptr},
             0, width);
  }

  uint64_t not_finite = 0;
  for (int64_t lane = 0; lane < width; lane += kLanes) {
    not_finite |= StoreResults(block, lane, results, state) << lane;
  }
  for (int64_t row = 0; row < block.count; ++row) {
    block.softmax[row] = {state.largest[row], state.sums[row]};
  }
  return not_finite;
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

uint64_t AttendWide(RowBlock& block, float* scratch) {
  return SIMD_DISPATCH(AttendWide)(block, scratch);
}

}  // namespace openatc
#endif
