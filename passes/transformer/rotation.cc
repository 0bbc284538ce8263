// Recognises a rotary position embedding as PyTorch spells it: x * cos + [-x2, x1] * sin, where x1
// and x2 are the halves of each head, and cos and sin have the same numbers in both halves.
#include <algorithm>

#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// x, if `half` is x[..., first:first + pairs] and x has twice as many.
Value* WholeOf(const Value* half, int64_t first, int64_t pairs) {
  const Node* slice = half->ProducerIf("Slice");
  if (slice == nullptr || half->shape()[-1] != pairs) return nullptr;
  Value* x = slice->input(0);
  const bool fits = x->shape()[-1] == 2 * pairs && IsLastAxis(ScalarConstant(slice->input(3)), x) &&
                    ScalarConstant(slice->input(1)) == first &&
                    (slice->input(4) == nullptr || ScalarConstant(slice->input(4)) == 1);
  return fits ? x : nullptr;
}

// x, if `value` is [-x2, x1].
Value* QuarterTurned(const Value* value) {
  const Node* join = SoleProducer(value, "Concat");
  if (join == nullptr || join->num_inputs() != 2 || !IsLastAxis(join->attrs.Int("axis"), value)) {
    return nullptr;
  }
  const Node* negation = join->input(0)->ProducerIf("Neg");
  const Dim pairs = join->input(1)->shape()[-1];
  if (negation == nullptr || !pairs.is_constant() || pairs == 0) return nullptr;
  Value* x = WholeOf(join->input(1), 0, pairs.value());
  return x == WholeOf(negation->input(0), pairs.value(), pairs.value()) ? x : nullptr;
}

bool HasEqualHalves(const Tensor& tensor) {
  const size_t half = tensor.dims().back() / 2 * SizeOf(tensor.dtype());
  for (const std::byte* row = tensor.raw(); row < tensor.raw() + tensor.bytes(); row += 2 * half) {
    if (!std::equal(row, row + half, row + half)) return false;
  }
  return true;
}

// Whether the last axis has `size` numbers, of which the second half repeats the first.
bool HasEqualHalves(const Value* value, Dim size) {
  for (int i = 0; i < kMaxLookBack && value->shape()[-1] == size; ++i) {
    if (value->constant() != nullptr) return HasEqualHalves(*value->constant());
    const Node* node = value->producer();
    if (node == nullptr) return false;
    if (node->Is("Concat")) {
      return node->num_inputs() == 2 && node->input(0) == node->input(1) &&
             IsLastAxis(node->attrs.Int("axis"), value);
    }
    const std::optional<Scaled> scaled = ScalingBy(node);
    const bool picks_rows =
        node->Is("Gather") && !IsLastAxis(node->attrs.Int("axis"), node->input(0));
    if (!scaled && !picks_rows && !node->def->is_view && !node->Is("Cos") && !node->Is("Sin") &&
        !node->Is("Cast")) {
      return false;
    }
    value = scaled ? scaled->value : node->input(0);
  }
  return false;
}

// Whether `table` is [batch or 1, 1, position, feature] for x, and has equal halves.
bool IsTableFor(const Value* table, const Value* x) {
  const Shape& shape = table->shape();
  return shape.rank() == 4 && (shape[0] == 1 || shape[0] == x->shape()[0]) && shape[1] == 1 &&
         shape[2] == x->shape()[2] && HasEqualHalves(table, x->shape()[3]);
}

Value* Rotate(Value* x, Value* cos, Value* sin, Rewriter& rw) {
  const auto one_half = [&](Value* table) {
    return rw.Op("Slice", {rw.Op("Squeeze", {table, rw.Ints({1})}), rw.Ints({0}),
                           rw.Ints({x->shape()[3].value() / 2}), rw.Ints({2})});
  };
  // Ahead of the Transpose that splits the heads, so that attention can still read through that.
  const Node* transpose = x->ProducerIf("Transpose");
  const Dims swap = {0, 2, 1, 3};
  const Dim heads = x->shape()[1];
  if (transpose == nullptr || PermutationOf(*transpose) != swap || !heads.is_constant() ||
      heads == 0) {
    return rw.Op("RotaryEmbedding", {x, one_half(cos), one_half(sin)});
  }
  const int64_t size = x->shape()[3].value();
  Value* merged = rw.Op("Reshape", {transpose->input(0), rw.Ints({0, 0, heads.value() * size})});
  Value* turned = rw.Op("RotaryEmbedding", {merged, one_half(cos), one_half(sin)},
                        {{"num_heads", heads.value()}});
  return rw.Op("Transpose", {rw.Op("Reshape", {turned, rw.Ints({0, 0, heads.value(), size})})},
               {{"perm", swap}});
}

Match RecognizeRotation(Node& sum, Rewriter& rw) {
  for (const int side : {0, 1}) {
    const Node* straight = SoleProducer(sum.input(side), "Mul");
    const Node* crossed = SoleProducer(sum.input(1 - side), "Mul");
    if (straight == nullptr || crossed == nullptr) break;
    for (const int factor : {0, 1}) {
      Value* x = QuarterTurned(crossed->input(factor));
      if (x == nullptr || (straight->input(0) != x && straight->input(1) != x)) continue;
      Value* cos = OtherInput(*straight, x);
      Value* sin = crossed->input(1 - factor);
      if (x->dtype() != DType::kF32 || x->shape().rank() != 4 || !IsTableFor(cos, x) ||
          !IsTableFor(sin, x) || cos->shape() != sin->shape()) {
        return rw.Skip("the factors are not one angle for each pair and position");
      }
      return rw.Replace(sum, Rotate(x, cos, sin, rw));
    }
  }
  return rw.Skip("it does not add the halves of one tensor crosswise");
}

const PassRegistration kPass("recognize-rotations", Patterns({{"Add", RecognizeRotation}}));

}  // namespace
}  // namespace openatc
