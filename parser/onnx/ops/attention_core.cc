#include "parser/onnx/ops/attention_core.h"

#include <algorithm>
#include <cmath>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

enum Axis : uint8_t { kBatch, kHead, kPosition, kFeature };

Value* SwapHeadsAndPositions(Builder& b, Value* x) {
  return b.Op("Transpose", {x}, {{"perm", Dims{kBatch, kPosition, kHead, kFeature}}});
}

void CheckHeads(Builder& b, const Heads& heads) {
  const Shape& q = heads.q->shape();
  const Shape& k = heads.k->shape();
  const Dim any = Dim::Unknown();
  for (const Value* x : {heads.q, heads.k, heads.v}) {
    if (kFloatTypes.Has(x->dtype())) continue;
    b.Fail(Invalid("attention cannot work on {} values", x->dtype()).Fix("cast them to floats"));
  }
  ExpectDims(b, heads.q, Shape::OfRank(4), "the query");
  ExpectDims(b, heads.k, {q[kBatch], any, any, q[kFeature]}, "the key, split into heads,");
  ExpectDims(b, heads.v, {q[kBatch], k[kHead], k[kPosition], any}, "the value, split into heads,");
  if (k[kHead] != 0 && ProvablyDiffer(FloorDiv(q[kHead], k[kHead]) * k[kHead], q[kHead]) &&
      q[kHead].is_constant()) {
    b.Fail(Invalid("{} query heads cannot share {} key heads", q[kHead], k[kHead])
               .Fix("make the number of query heads a multiple of the number of key heads"));
  }
}

// Gives each query head its own copy of the keys or values.
Value* RepeatHeads(Builder& b, Value* x, Value* q) {
  if (x->shape()[kHead] == q->shape()[kHead]) return x;
  Value* heads = SizeAlong(b, q, kHead);
  Value* one = b.Ints({1});
  Value* group = b.Op("Div", {heads, SizeAlong(b, x, kHead)});
  Value* repeated =
      b.Op("Expand", {Unsqueezed(b, x, {2}), Join(b, {one, one, group, one, one}, 0)});
  Value* shape = Join(
      b, {SizeAlong(b, x, kBatch), heads, SizeAlong(b, x, kPosition), SizeAlong(b, x, kFeature)},
      0);
  return b.Op("Reshape", {repeated, shape}, {{"allowzero", 1}});
}

Value* ScaleOf(Builder& b, Value* q, const AttentionOptions& options) {
  if (options.scale) return b.Scalar(options.dtype, *options.scale);
  Value* features = b.Op("Squeeze", {SizeAlong(b, q, kFeature), b.Ints({0})});
  return b.Op("Reciprocal", {b.Op("Sqrt", {b.Cast(features, options.dtype)})});
}

Value* SoftCap(Builder& b, Value* scores, float limit) {
  if (!(limit > 0)) return scores;
  Value* cap = b.Scalar(scores->dtype(), limit);
  return b.Op("Mul", {b.Op("Tanh", {b.Op("Div", {scores, cap})}), cap});
}

// Broadcasting would let a mask that is too large change the result's shape.
void CheckMask(Builder& b, const Heads& heads, const AttentionOptions& options) {
  if (options.mask == nullptr) return;
  const Shape& shape = options.mask->shape();
  const Shape& q = heads.q->shape();
  const Dim keys = heads.k->shape()[kPosition];
  const bool may_be_short = options.lengths != nullptr && !ProvablyAtLeast(shape[-1], keys);
  const Shape scores{q[kBatch], q[kHead], q[kPosition], may_be_short ? shape[-1] : keys};
  bool fits = shape.rank() <= 4;
  for (int axis = -1; axis >= -shape.rank(); --axis) {
    if (ProvablyDiffer(shape[axis], 1) && ProvablyDiffer(shape[axis], scores[axis])) fits = false;
  }
  if (fits) return;
  b.Fail(Invalid("the mask {} does not broadcast to the scores {}", shape, scores)
             .Fix("give it the axes [batch,heads,queries,keys], or size 1 along some"));
}

Value* SoftmaxOfKeys(Builder& b, Value* scores, Value* sinks) {
  if (sinks == nullptr) return b.Op("Softmax", {scores}, {{"axis", -1}});
  Value* rows = Join(b, {b.Op("Shape", {scores}, {{"end", -1}}), b.Ints({1})}, 0);
  Value* by_head = b.Op("Reshape", {b.Cast(sinks, scores->dtype()), b.Ints({-1, 1, 1})});
  Value* with_sinks = Join(b, {scores, b.Op("Expand", {by_head, rows})}, -1);
  return Cut(b, b.Op("Softmax", {with_sinks}, {{"axis", -1}}), -1, b.Ints({0}), b.Ints({-1}));
}

Value* ByBatch(Builder& b, Value* values) {
  return b.Op("Reshape", {b.Cast(values, DType::kI64), b.Ints({-1, 1, 1, 1})});
}

Value* KeyPositions(Builder& b, const Heads& heads) {
  return CountTo(b, SizeAlong(b, heads.k, kPosition));
}

// Null if all are.
Value* VisibleKeys(Builder& b, const Heads& heads, const AttentionOptions& options) {
  Value* visible = options.lengths != nullptr ? KeysWithin(b, heads, options.lengths) : nullptr;
  const auto bound = [&](std::string_view comparison, int64_t offset) {
    Value* counted = Unsqueezed(b, CountTo(b, SizeAlong(b, heads.q, kPosition)), {1});
    Value* first = b.Op("Add", {ByBatch(b, options.starts), b.Int(offset)});
    Value* within = b.Op(comparison, {KeyPositions(b, heads), b.Op("Add", {first, counted})});
    visible = visible != nullptr ? b.Op("And", {visible, within}) : within;
  };
  if (options.window_before >= 0) bound("GreaterOrEqual", -options.window_before);
  if (options.window_after >= 0) bound("LessOrEqual", options.window_after);
  return visible;
}

// The given mask as numbers, with a column for each key. Null without one.
Value* AddedMask(Builder& b, const Heads& heads, const AttentionOptions& options) {
  Value* mask = options.mask;
  if (mask == nullptr) return nullptr;
  mask = mask->dtype() == DType::kBool ? MaskOf(b, mask, options.dtype, kHiddenScore)
                                       : b.Cast(mask, options.dtype);
  if (options.lengths == nullptr || mask->shape().rank() == 0) return mask;
  Value* zero = b.Ints({0});
  Value* missing = b.Op("Sub", {SizeAlong(b, heads.k, kPosition), SizeAlong(b, mask, -1)});
  Value* pads = Join(b, {zero, b.Op("Max", {missing, zero})}, 0);
  return b.Op("Pad", {mask, pads, b.Scalar(options.dtype, 0), b.Ints({-1})});
}

void ZeroMaskedRows(Builder& b, Value* mask, AttentionStages& stages) {
  if (mask->shape().rank() == 0) mask = Unsqueezed(b, mask, {0});
  Value* best = b.Op("ReduceMax", {mask, b.Ints({-1})});
  Value* is_masked = b.Op("Equal", {best, b.Scalar(mask->dtype(), kHiddenScore)});
  Value* zero = b.Scalar(mask->dtype(), 0);
  stages.weights = b.Op("Where", {is_masked, zero, stages.weights});
  stages.output = b.Op("Where", {is_masked, zero, stages.output});
}

// 0 where only the run can tell.
int64_t GroupOf(const Heads& heads) {
  if (heads.q->shape()[kHead] == heads.k->shape()[kHead]) return 1;
  const Dim group = FloorDiv(heads.q->shape()[kHead], heads.k->shape()[kHead]);
  return group.is_constant() ? group.value() : 0;
}

}  // namespace

int64_t TakeHeadCount(ImportContext& c, std::string_view attribute) {
  constexpr int64_t kMaxHeads = 1 << 20;
  const int64_t heads = c.TakeInt(attribute);
  if (heads > 0 && heads <= kMaxHeads) return heads;
  c.Fail(Invalid("{} is {}", attribute, heads).Fix(fmt::format("give 1 to {} heads", kMaxHeads)));
  return 1;
}

Value* SplitHeads(Builder& b, Value* x, int64_t heads) {
  ExpectDims(b, x, Shape::OfRank(3), "an input of attention");
  if (const Dim width = x->shape()[2]; width.is_constant() && width.value() % heads != 0) {
    return b.Fail(Invalid("{} does not split into {} heads", x->shape(), heads)
                      .Fix("give a number of heads that divides the last axis"));
  }
  // A size of -1 would also swallow a fourth axis.
  Value* features =
      x->shape().has_rank() ? b.Ints({-1}) : b.Op("Div", {SizeAlong(b, x, 2), b.Ints({heads})});
  Value* shape = Join(b, {b.Ints({0, 0, heads}), features}, 0);
  return SwapHeadsAndPositions(b, b.Op("Reshape", {x, shape}));
}

Value* MergeHeads(Builder& b, Value* x) {
  return b.Op("Reshape", {SwapHeadsAndPositions(b, x), b.Ints({0, 0, -1})});
}

Value* PrependPast(Builder& b, Heads& heads, Value* past_k, Value* past_v) {
  if (past_k == nullptr && past_v == nullptr) return b.Ints({0});
  if (past_k == nullptr || past_v == nullptr) {
    return b.Fail(Invalid("only one of past_key and past_value is given").Fix("give both or none"));
  }
  heads.k = Join(b, {past_k, heads.k}, kPosition);
  heads.v = Join(b, {past_v, heads.v}, kPosition);
  return SizeAlong(b, past_k, kPosition);
}

Value* Rotated(Builder& b, Value* x, Value* cos, Value* sin, Value* positions, Attributes attrs) {
  const char* op = kHalfTypes.Has(cos->dtype()) ? "HalfRotaryEmbedding" : "RotaryEmbedding";
  return b.Cast(b.Op(op, {Widened(b, x), cos, sin, positions}, std::move(attrs)), x->dtype());
}

Value* KeysWithin(Builder& b, const Heads& heads, Value* lengths) {
  return b.Op("Less", {KeyPositions(b, heads), ByBatch(b, lengths)});
}

Value* MaskOf(Builder& b, Value* keep, DType dtype, double fill) {
  return b.Op("Where", {keep, b.Scalar(dtype, 0), b.Scalar(dtype, fill)});
}

Value* Attend(Builder& b, const Heads& heads, const AttentionOptions& options) {
  if (options.dtype != DType::kF32 || options.change_scores || options.change_weights) {
    return SpellOutAttention(b, heads, options).output;
  }
  CheckHeads(b, heads);
  CheckMask(b, heads, options);
  Value* q = b.Cast(heads.q, DType::kF32);
  Attributes attrs{{"group", GroupOf(heads)},
                   {"window_before", std::min<int64_t>(options.window_before, INT32_MAX)},
                   {"window_after", std::min<int64_t>(options.window_after, INT32_MAX)},
                   {"softcap", options.softcap > 0 ? options.softcap : 0.0},
                   {"zeroes_masked_rows", options.zeroes_masked_rows}};
  Value* scale = ScaleOf(b, q, options);
  if (const Tensor* known = scale->constant()) {
    attrs.Set("scale", known->data<float>()[0]);
  } else {
    q = b.Op("Mul", {q, scale});
  }
  const bool is_boolean = options.mask != nullptr && options.mask->dtype() == DType::kBool;
  if (is_boolean) attrs.Set("fill", kHiddenScore);
  const bool has_window = options.window_before >= 0 || options.window_after >= 0;
  return b.Op("FusedAttention",
              {q, b.Cast(heads.k, DType::kF32), b.Cast(heads.v, DType::kF32),
               is_boolean ? nullptr : CastIfAny(b, options.mask, DType::kF32),
               is_boolean ? options.mask : nullptr, options.lengths,
               has_window ? options.starts : nullptr, CastIfAny(b, options.sinks, DType::kF32)},
              std::move(attrs));
}

AttentionStages SpellOutAttention(Builder& b, const Heads& heads, const AttentionOptions& options) {
  CheckHeads(b, heads);
  CheckMask(b, heads, options);
  Value* q = b.Cast(heads.q, options.dtype);
  Value* k = RepeatHeads(b, b.Cast(heads.k, options.dtype), q);
  Value* v = RepeatHeads(b, b.Cast(heads.v, options.dtype), q);
  Value* k_transposed =
      b.Op("Transpose", {k}, {{"perm", Dims{kBatch, kHead, kFeature, kPosition}}});

  AttentionStages stages;
  // The scale comes at the point where it keeps the values small, so that nothing overflows.
  Value* scale = ScaleOf(b, q, options);
  stages.scaled = std::fabs(options.scale.value_or(0)) < 1
                      ? b.Op("MatMul", {b.Op("Mul", {q, scale}), k_transposed})
                      : b.Op("Mul", {b.Op("MatMul", {q, k_transposed}), scale});
  stages.capped = SoftCap(b, stages.scaled, options.softcap);
  stages.visible = VisibleKeys(b, heads, options);
  Value* mask = AddedMask(b, heads, options);
  if (stages.visible != nullptr) {
    mask = AddIfAny(b, mask, MaskOf(b, stages.visible, options.dtype, kHiddenScore));
  }
  stages.masked = AddIfAny(b, stages.capped, mask);
  if (options.change_scores) stages.masked = options.change_scores(stages.masked);
  stages.weights = SoftmaxOfKeys(b, stages.masked, options.sinks);
  if (options.change_weights) stages.weights = options.change_weights(stages.weights);
  stages.output = b.Op("MatMul", {stages.weights, v});
  if (options.zeroes_masked_rows && mask != nullptr) ZeroMaskedRows(b, mask, stages);
  return stages;
}

}  // namespace openatc
