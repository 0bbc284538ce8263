// A step of decoding is bound by reading the cache, so each block of it is read once for all rows.
#include <algorithm>
#include <cstdint>

#include "kernels/attention/row_block.h"
#include "kernels/gemm/row_product.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention_narrow.cc"
#include <hwy/foreach_target.h>

#include "kernels/attention/scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Longer blocks interrupt the reading less often. Halves have room only for short ones.
int64_t KeysAtOnce(const RowBlock& block) {
  constexpr int64_t kLongBlock = 256;
  const bool has_room = block.count * kLongBlock <= kMaxBlockRows * kKeyBlock / 2;
  return has_room && block.args->widen == nullptr ? kLongBlock : kKeyBlock;
}

// Turns the products of one row with the keys from `first` into scores. Returns the largest.
[[gnu::flatten]] float ScoreRow(const RowBlock& block, const QueryRow& row, bool fills_outside,
                                int64_t first, int64_t keys, float* scores) {
  const AttentionArgs& args = *block.args;
  if (args.softcap == 0 && row.keep == nullptr && row.mask == nullptr &&
      row.cyclic_mask == nullptr && row.begin <= first && first + keys <= row.end) {
    return LargestOf(keys, [=, scale = block.score_scale](int64_t i, auto lanes) HWY_ATTR {
      const Floats score = lanes.Load(scores + i) * Splat(scale);
      lanes.Store(score, scores + i);
      return score;
    });
  }
  const Floats begin = Splat(static_cast<float>(row.begin - first));
  const Floats end = Splat(static_cast<float>(row.end - first));
  return LargestOf(keys, [&](int64_t i, auto lanes) HWY_ATTR {
    Floats score = lanes.Load(scores + i) * Splat(block.score_scale);
    if (args.softcap != 0) score = SoftCapped(score, args.softcap);
    if (row.keep != nullptr) {
      score = KeptOr(
          args.keep.column_stride != 0 ? LoadBools(row.keep + first + i, lanes) : Splat(*row.keep),
          score, args.fill);
    }
    const Floats place = hn::Iota(FloatTag(), 0) + Splat(static_cast<float>(i));
    const auto is_seen = hn::And(hn::Ge(place, begin), hn::Lt(place, end));
    if (fills_outside) score = hn::IfThenElse(is_seen, score, Splat(args.fill));
    const auto term = [&](const float* mask, int64_t stride) HWY_ATTR {
      if (mask == nullptr) return Splat(0);
      return stride != 0 ? lanes.Load(mask + first + i) : Splat(*mask);
    };
    score += term(row.mask, args.mask.column_stride) +
             term(row.cyclic_mask, args.cyclic_mask.column_stride);
    if (!fills_outside) score = hn::IfThenElse(is_seen, score, Splat(-kInfinity));
    lanes.Store(score, scores + i);
    return score;
  });
}

void AttendNarrow(RowBlock& block, bool fills_outside, float* scratch, float* means) {
  const AttentionArgs& args = *block.args;
  const int64_t step = KeysAtOnce(block);
  float* const scores = scratch + WidenedFloats(args);
  float* const queries = scores + (block.count * step);
  for (int64_t row = 0; row < block.count; ++row) {
    std::copy_n(block.rows[row].q, args.depth, queries + (row * args.depth));
  }
  ScaleRow(queries, block.count * args.depth, block.query_scale);
  std::fill_n(means, block.count * args.value_depth, 0.0F);

  for (int64_t first = block.begin; first < block.end; first += step) {
    const int64_t keys = std::min(step, block.end - first);
    const KeyRows k = block.Keys(first, keys, scratch);
    MultiplyRows(
        {.count = block.count, .a = queries, .a_stride = args.depth, .c = scores, .c_stride = step},
        {k.data, args.depth, keys, k.column_stride, k.row_stride});
    for (int64_t row = 0; row < block.count; ++row) {
      float* const weights = scores + (row * step);
      RunningSoftmax& softmax = block.softmax[row];
      const float largest = std::max(
          softmax.largest, ScoreRow(block, block.rows[row], fills_outside, first, keys, weights));
      const Floats origin = OriginOf(Splat(largest));
      const float earlier =
          softmax.sum * hn::GetLane(WeightOf(Splat(softmax.largest), origin, block.least_power));
      softmax = {largest,
                 earlier + SumOfExponentials<true>(weights, weights, keys, hn::GetLane(origin),
                                                   block.least_power)};
      // The weights add up to 1 all along, so no sum of values overflows.
      const float inverse = softmax.sum != 0 ? 1 / softmax.sum : 0;
      ScaleRow(weights, keys, inverse);
      ScaleRow(means + (row * args.value_depth), args.value_depth, earlier * inverse);
    }
    const KeyRows v = block.Values(first, keys, scratch);
    MultiplyRows({.count = block.count,
                  .a = scores,
                  .a_stride = step,
                  .c = means,
                  .c_stride = args.value_depth,
                  .adds = true},
                 {v.data, keys, args.value_depth, v.row_stride, v.column_stride});
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void AttendNarrow(RowBlock& block, bool fills_outside, float* scratch, float* means) {
  SIMD_DISPATCH(AttendNarrow)(block, fills_outside, scratch, means);
}

}  // namespace openatc
#endif
