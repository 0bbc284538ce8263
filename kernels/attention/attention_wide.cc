// Queries, scores and results are held transposed, with a lane for each query. So the softmax needs
// no sum across lanes, and keys and values are broadcast from wherever they lie.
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
#include "kernels/attention/transposed_product-inl.h"
#include "kernels/simd/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The columns in a step of ForVectors, as a constant where it is one.
HWY_INLINE int64_t CountOf(AllLanes /*lanes*/) { return kLanes; }
HWY_INLINE int64_t CountOf(SomeLanes lanes) { return lanes.count; }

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
      if (i < CountOf(lanes)) visit(first + i, square[i]);
    }
  });
}

// The scores of one vector of queries for one block of keys. They lack `scale` until the first
// update, and each update finds the largest anew.
struct Scores {
  // Replaces each by change(key, its unscaled value, the scale).
  template <typename Change>
  HWY_INLINE void Update(const Change& change) {
    const Floats factor = Start();
#pragma GCC unroll 4
    for (int64_t key = 0; key < keys; ++key) {
      Store(change(key, LoadFloats(lines + (key * kLine)), factor), key);
    }
  }

  // The same, with load(row, key, lanes) in place of the key.
  template <typename Load, typename Change>
  HWY_INLINE void UpdateByRows(const Load& load, const Change& change) {
    const Floats factor = Start();
    ForColumns(
        keys,
        [&](int64_t row, int64_t key, auto lanes)
            HWY_ATTR { return load(rows[row], first + key, lanes); },
        [&](int64_t key, Floats value)
            HWY_ATTR { Store(change(value, LoadFloats(lines + (key * kLine)), factor), key); });
  }

  // The same, with each query's own element of an operand.
  template <typename T, typename Load, typename Change>
  HWY_INLINE void UpdateBy(const T* QueryRow::* operand, int64_t stride, const Load& load,
                           const Change& change) {
    const T* const shared = rows[0].*operand;
    if (stride == 0) {
      HWY_ALIGN float own[kLanes];
      for (int64_t i = 0; i < kLanes; ++i) own[i] = *(rows[i].*operand);
      Update([&](int64_t, Floats score, Floats factor)
                 HWY_ATTR { return change(LoadFloats(own), score, factor); });
    } else if (std::all_of(rows, rows + kLanes,
                           [&](auto& row) { return row.*operand == shared; })) {
      Update([&](int64_t key, Floats score, Floats factor)
                 HWY_ATTR { return change(Splat(shared[first + key]), score, factor); });
    } else {
      UpdateByRows([&](const QueryRow& row, int64_t key, auto lanes)
                       HWY_ATTR { return load(row.*operand + key, lanes); },
                   change);
    }
  }

  HWY_INLINE Floats Start() {
    is_updated = true;
    largest = runner_up = Splat(-kInfinity);
    return Splat(std::exchange(scale, 1));
  }

  HWY_INLINE void Store(Floats score, int64_t key) {
    StoreFloats(score, lines + (key * kLine));
    const Floats larger = hn::Max(runner_up, score);
    runner_up = largest;
    largest = larger;
  }

  const QueryRow* rows;
  int64_t first;
  int64_t keys;
  float* lines;
  float scale;
  bool is_updated = false;
  // Two chains that take turns, so that neither waits for the other.
  Floats largest;
  Floats runner_up;
};

HWY_INLINE void AddMasks(const AttentionArgs& args, Scores& scores) {
  const auto add = [](Floats mask, Floats x, Floats scale)
                       HWY_ATTR { return hn::MulAdd(x, scale, mask); };
  const bool has_both = args.mask.data != nullptr && args.cyclic_mask.data != nullptr;
  if (has_both && args.mask.column_stride != 0 && args.cyclic_mask.column_stride != 0) {
    return scores.UpdateByRows(
        [](const QueryRow& row, int64_t key, auto lanes)
            HWY_ATTR { return lanes.Load(row.mask + key) + lanes.Load(row.cyclic_mask + key); },
        add);
  }
#pragma GCC unroll 1
  for (const bool is_cyclic : {false, true}) {
    const HeadArray<const float>& mask = is_cyclic ? args.cyclic_mask : args.mask;
    if (mask.data == nullptr) continue;
    scores.UpdateBy(
        is_cyclic ? &QueryRow::cyclic_mask : &QueryRow::mask, mask.column_stride,
        [](const float* from, auto lanes) HWY_ATTR { return lanes.Load(from); }, add);
  }
}

HWY_INLINE void ApplyMasks(const AttentionArgs& args, Scores& scores) {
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
  AddMasks(args, scores);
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

// Turns the products with the keys from `first` into scores. Returns each lane's largest.
[[gnu::flatten]] HWY_NOINLINE Floats Score(const RowBlock& block, int64_t lane, int64_t first,
                                           int64_t keys, float* lines) {
  Scores scores{block.rows + lane, first, keys, lines, block.score_scale};
  ApplyMasks(*block.args, scores);
  HideOutsideWindows(scores);
  if (!scores.is_updated) {
    scores.Update([](int64_t, Floats x, Floats scale) HWY_ATTR { return x * scale; });
  }
  return hn::Max(scores.largest, scores.runner_up);
}

[[gnu::flatten]] HWY_NOINLINE void Weigh(const RowBlock& block, int64_t lane, int64_t first,
                                         int64_t keys, float* lines, Softmaxes& state) {
  const Floats before = LoadFloats(state.largest + lane);
  const Floats largest = hn::Max(before, Score(block, lane, first, keys, lines));
  const Floats origin = OriginOf(largest);
  const float least_power = block.least_power;
  float* const end = lines + (keys * kLine);
  Floats sum = Splat(0);
#pragma GCC unroll 4
  for (float* line = lines; line != end; line += kLine) {
    const Floats weight = WeightOf(LoadFloats(line), origin, least_power);
    StoreFloats(weight, line);
    sum += weight;
  }
  const Floats factor = WeightOf(before, origin, least_power);
  StoreFloats(largest, state.largest + lane);
  StoreFloats(factor, state.factors + lane);
  sum = hn::MulAdd(LoadFloats(state.sums + lane), factor, sum);
  // With all keys at hand, the weights are divided first, and round as a separate Softmax's do.
  if (keys == block.end - block.begin && !block.args->multiplies_bf16) {
    const Floats inverse = Splat(1) / sum;
    sum = Splat(1);
#pragma GCC unroll 4
    for (float* line = lines; line != end; line += kLine) {
      StoreFloats(LoadFloats(line) * inverse, line);
    }
  }
  StoreFloats(sum, state.sums + lane);
}

[[gnu::flatten]] HWY_NOINLINE void LoadQueries(const RowBlock& block, int64_t lane,
                                               float* queries) {
  const Floats scale = Splat(block.query_scale);
  ForColumns(
      block.args->depth,
      [&](int64_t row, int64_t i, auto lanes)
          HWY_ATTR { return lanes.Load(block.rows[lane + row].q + i); },
      [&](int64_t i, Floats q) HWY_ATTR { StoreFloats(q * scale, queries + (i * kLine) + lane); });
}

// Returns a bit for each lane whose result is not finite.
[[gnu::flatten]] HWY_NOINLINE uint64_t StoreResults(const RowBlock& block, int64_t lane,
                                                    const float* results, const Softmaxes& state) {
  const int64_t count = block.args->value_depth;
  const Floats inverse = Splat(1) / LoadFloats(state.sums + lane);
  Floats probe = Splat(0);
  ForVectors(count, [&](int64_t first, auto lanes) HWY_ATTR {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      square[i] = Splat(0);
      if (i >= CountOf(lanes)) continue;
      square[i] = LoadFloats(results + ((first + i) * kLine) + lane) * inverse;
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

uint64_t AttendWide(RowBlock& block, Lookahead& ahead, float* scratch) {
  const AttentionArgs& args = *block.args;
  float* const queries = scratch + WidenedFloats(args);
  float* const scores = queries + (args.depth * kLine);
  float* const results = scores + (kKeyBlock * kLine);
  float* const room = results + (args.value_depth * kLine);
  const Factors form = FactorsFor(args);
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
  ConvertTransposed(form, queries, args.depth, width);

  const int64_t total = block.end - block.begin;
  const int64_t step = RoundUpTo(DivideUp(total, DivideUp(total, kKeyBlock)), 6);
  for (int64_t first = block.begin; first < block.end; first += step) {
    const int64_t keys = std::min(step, block.end - first);
    const auto k = KeyFactor(form, block.Keys(first, keys, scratch), keys, args.depth, room);
    Multiply(form, {k, queries, scores, nullptr}, width, ahead);
    for (int64_t lane = 0; lane < width; lane += kLanes) {
      Weigh(block, lane, first, keys, scores + lane, state);
    }
    ConvertTransposed(form, scores, keys, width);
    const auto v =
        ValueFactor(form, block.Values(first, keys, scratch), keys, args.value_depth, room);
    Multiply(form, {v, scores, results, first > block.begin ? state.factors : nullptr}, width,
             ahead);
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

uint64_t AttendWide(RowBlock& block, Lookahead& ahead, float* scratch) {
  return SIMD_DISPATCH(AttendWide)(block, ahead, scratch);
}

}  // namespace openatc
#endif
