#include "opp/fused_attention/fused_attention.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "kernels/attention/attention.h"
#include "kernels/vector/convert.h"
#include "opp/broadcast_to.h"
#include "opp/fused_attention/head_layout.h"
#include "opp/fused_attention/mask_zones.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The kernel needs the features of queries and results to be contiguous.
Result<Shape> LogicalShape(const OperandContext& c, int input) {
  return ShapeByHeads(c.shape(input), c.attrs().Ints(kAxesAttr[input]),
                      c.attrs().Ints(kHeadsAttr[input]), input == kQuery);
}

Result<Dim> GroupOf(const OperandContext& c, const Shape& q, const Shape& k) {
  const int64_t group = c.attrs().Int("group");
  if (group < 0 || group > INT32_MAX) return Invalid("group {} is out of range", group);
  if (group > 0) return Dim(group);
  const Dim heads = q[kHeadAxis];
  const Dim key_heads = k[kHeadAxis];
  if (heads == key_heads) return Dim(1);
  if (!heads.is_constant() || !key_heads.is_constant()) return Dim::Unknown();
  if (key_heads != 0 && heads.value() % key_heads.value() == 0) return FloorDiv(heads, key_heads);
  return Invalid("{} query heads cannot share {} key heads", heads, key_heads)
      .Fix("make the number of query heads a multiple of the number of key heads");
}

// With `lengths`, the width of a mask is checked against those, and adds nothing to the shape.
Result<Shape> MaskedShape(const OperandContext& c, int input, const Shape& scores) {
  Shape mask = c.shape(input);
  if (c.attrs().Bool("masks_by_zone") && mask.rank() >= 2) {
    if (mask[-2] != 1 && mask[-2] != kMaskZones) return Invalid("{} is not a mask by zones", mask);
    mask.Set(-2, 1);
  }
  if (!c.has_input(kLengths) || mask.rank() == 0) return Broadcast(scores, mask);
  if (ProvablyAtLeast(mask[-1], Max(scores[-1], 1) + 1)) {
    return Invalid("the mask {} is wider than the {} keys", mask, scores[-1])
        .Fix("give it one column for each key");
  }
  return Broadcast(scores, mask.DropBack(1).Append({1}));
}

Status ExpectOneOrEach(const OperandContext& c, int input, Dim count, std::string_view what) {
  if (!c.has_input(input)) return OkStatus();
  const Shape& shape = c.shape(input);
  const Dim size = shape.NumElements();
  if (shape.rank() <= 1 && !(ProvablyDiffer(size, 1) && ProvablyDiffer(size, count))) {
    return OkStatus();
  }
  return Invalid("the {} have shape {}, but must have [{}]", what, shape, count)
      .Fix("make the sizes of the node's inputs agree");
}

// [batch, head, query, key].
Result<Shape> ScoreShape(const OperandContext& c) {
  ASSIGN_OR_RETURN(const Shape q, LogicalShape(c, kQuery));
  ASSIGN_OR_RETURN(const Shape k, LogicalShape(c, kKey));
  ASSIGN_OR_RETURN(const Shape v, LogicalShape(c, kValue));
  ASSIGN_OR_RETURN(const Dim group, GroupOf(c, q, k));
  if (ProvablyDiffer(q[kFeatureAxis], k[kFeatureAxis])) {
    return Invalid("queries {} and keys {} differ in their last size", q, k);
  }
  // A group that is not known yet gives as many heads as the queries have.
  const auto served = [&](const Shape& x) { return group.is_unknown() ? 1 : x[kHeadAxis] * group; };
  ASSIGN_OR_RETURN(Shape scores,
                   Broadcast(q.DropBack(1).Append({1}), {k[0], served(k), 1, k[kPositionAxis]}));
  for (const int input : {kMask, kKeep}) {
    if (!c.has_input(input)) continue;
    ASSIGN_OR_RETURN(scores, MaskedShape(c, input, scores));
  }
  if (scores.rank() != 4 || ProvablyDiffer(scores[3], v[kPositionAxis])) {
    return Invalid("cannot multiply the attention weights {} by the values {}", scores, v);
  }
  return Broadcast(scores, {v[0], served(v), 1, 1});
}

Status CheckCyclicMask(const OperandContext& c, const Shape& scores) {
  if (!c.has_input(kCyclicMask)) return OkStatus();
  const Shape& mask = c.shape(kCyclicMask);
  bool fits = mask.rank() == 4 && !c.attrs().Bool("masks_by_zone");
  for (int axis = 1; axis < 4; ++axis) {
    fits = fits && !(ProvablyDiffer(mask[axis], 1) && ProvablyDiffer(mask[axis], scores[axis]));
  }
  if (mask[0].is_constant() && scores[0].is_constant() && scores[0] != 0) {
    fits = fits && mask[0] != 0 && scores[0].value() % mask[0].value() == 0;
  }
  if (fits) return OkStatus();
  return Invalid("the mask {} cannot be repeated over the scores {}", mask, scores)
      .Fix("give the model an image of the size that its masks were made for");
}

Status InferAttention(InferContext& c) {
  ASSIGN_OR_RETURN(Shape result, ScoreShape(c));
  RETURN_IF_ERROR(CheckCyclicMask(c, result));
  RETURN_IF_ERROR(ChoiceIndex(c.attrs(), "precision", {"f32", "bf16"}).status());
  RETURN_IF_ERROR(ExpectOneOrEach(c, kLengths, result[kBatchAxis], "sequences' lengths"));
  RETURN_IF_ERROR(ExpectOneOrEach(c, kStarts, result[kBatchAxis], "queries' starts"));
  RETURN_IF_ERROR(ExpectOneOrEach(c, kSinks, result[kHeadAxis], "heads' sinks"));
  for (const char* window : {"window_before", "window_after"}) {
    if (const int64_t size = c.attrs().Int(window); size < kNoWindow || size > INT32_MAX) {
      return Invalid("{} {} is out of range", window, size);
    }
  }
  if (c.attrs().Bool("masks_by_zone") && c.has_input(kStarts) && c.shape(kStarts).rank() != 0) {
    return Invalid("masks by zones need sequences that are all alike");
  }
  result.Set(kFeatureAxis, (*LogicalShape(c, kValue))[kFeatureAxis]);
  const DimsRef axes = c.attrs().Ints("y_axes");
  RETURN_IF_ERROR(CheckHeadAxes(axes, true));
  Shape stored = result;
  for (int i = 0; i < 4; ++i) stored.Set(axes[i], result[i]);
  return c.SetShape(0, stored);
}

template <typename T>
HeadArray<T> ArrayOver(DimsRef dims, DimsRef axes) {
  const Dims strides = BroadcastStrides(dims, 4);
  return {nullptr, strides[axes[0]], strides[axes[1]], strides[axes[2]], strides[axes[3]]};
}

int64_t StrideOf(const PrepareContext& c, int input) {
  return c.has_input(input) && c.shape(input).NumElements() != 1 ? 1 : 0;
}

// Of queries and keys in one head, if its sequence is as long as can be.
double VisiblePairs(const AttentionArgs& args) {
  double pairs = 0;
  for (int64_t at = args.keys - args.queries; at < args.keys; ++at) {
    const int64_t first = args.window_before == kNoWindow ? 0 : at - args.window_before;
    const int64_t end = args.window_after == kNoWindow ? args.keys : at + args.window_after + 1;
    pairs += static_cast<double>(std::clamp<int64_t>(end, 0, args.keys) -
                                 std::clamp<int64_t>(first, 0, args.keys));
  }
  return pairs;
}

// The kernel trusts these.
Status CheckLengthsAndStarts(const RunContext& c, int64_t keys) {
  for (const int input : {kMask, kKeep}) {
    if (!c.has_input(input) || c.input(input).dims().empty()) continue;
    if (const int64_t width = c.input(input).dims().back(); width != 1)
      keys = std::min(keys, width);
  }
  const auto values = [&](int input) {
    return c.has_input(input) ? c.input(input).values<int64_t>() : ArrayRef<int64_t>();
  };
  for (const int64_t length : values(kLengths)) {
    if (length >= 0 && length <= keys) continue;
    return Invalid("a sequence of {} tokens does not fit the {} that its keys and mask cover",
                   length, keys)
        .Fix("make the lengths, the caches and the mask agree");
  }
  constexpr int64_t kFarthestStart = int64_t{1} << 48;
  for (const int64_t start : values(kStarts)) {
    if (start >= -kFarthestStart && start <= kFarthestStart) continue;
    return Invalid("queries cannot start at key {}", start).Fix("check the sequences' lengths");
  }
  return OkStatus();
}

class AttentionKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims scores = ScoreShape(c)->ToDims();
    const Shape q = *LogicalShape(c, kQuery);
    args_ = {.batch = scores[0],
             .heads = scores[1],
             .key_heads = scores[1] / GroupOf(c, q, *LogicalShape(c, kKey))->value(),
             .queries = scores[2],
             .keys = scores[3],
             .depth = q[kFeatureAxis].value(),
             .value_depth = LogicalShape(c, kValue)->ToDims().back(),
             .q = Place(c, kQuery),
             .k = Place(c, kKey),
             .v = Place(c, kValue),
             .y = ArrayOver<float>(c.output_dims(0), c.attrs().Ints("y_axes")),
             .lengths = {.batch_stride = StrideOf(c, kLengths)},
             .starts = {.batch_stride = StrideOf(c, kStarts)},
             .sinks = {.head_stride = StrideOf(c, kSinks)},
             .window_before = c.attrs().Int("window_before"),
             .window_after = c.attrs().Int("window_after"),
             .scale = c.attrs().Float("scale"),
             .softcap = c.attrs().Float("softcap"),
             .fill = c.attrs().Float("fill"),
             .zeroes_nan = c.attrs().Bool("zeroes_nan"),
             .zeroes_masked_rows = c.attrs().Bool("zeroes_masked_rows"),
             .multiplies_bf16 = c.attrs().String("precision") == "bf16"};
    if (const DType stored = c.dtype(kKey); stored != DType::kF32) {
      args_.half_k = Place<uint16_t>(c, kKey);
      args_.half_v = Place<uint16_t>(c, kValue);
      args_.widen = stored == DType::kF16 ? F16ToF32 : Bf16ToF32;
    }
    if (c.has_input(kKeep)) args_.keep = ArrayOver<const bool>(c.dims(kKeep), {0, 1, 2, 3});
    if (c.has_input(kMask)) args_.mask = ArrayOver<const float>(c.dims(kMask), {0, 1, 2, 3});
    if (c.has_input(kCyclicMask)) {
      args_.cyclic_mask = ArrayOver<const float>(c.dims(kCyclicMask), {0, 1, 2, 3});
      args_.cycle = std::max<int64_t>(c.dims(kCyclicMask)[0], 1);
    }
    if (args_.k.head_stride == 0 && args_.v.head_stride == 0) args_.key_heads = 1;
    c.ReportWork(static_cast<double>(args_.batch * args_.heads) * VisiblePairs(args_) *
                     static_cast<double>(args_.depth + args_.value_depth),
                 args_.multiplies_bf16 ? Multiplier::kBf16 : Multiplier::kFloat32);
    const bool has_zones = c.attrs().Bool("masks_by_zone");
    attend_ = has_zones ? ZonedAttention : Attention;
    const auto scratch_size = has_zones ? ZonedAttentionScratchSize : AttentionScratchSize;
    c.RequestScratch(scratch_size(args_, c.threads()) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    RETURN_IF_ERROR(CheckLengthsAndStarts(c, args_.keys));
    Point(c, kQuery, args_.q);
    if (args_.widen != nullptr) {
      Point(c, kKey, args_.half_k);
      Point(c, kValue, args_.half_v);
    } else {
      Point(c, kKey, args_.k);
      Point(c, kValue, args_.v);
    }
    args_.mask.data = c.input<float>(kMask);
    args_.cyclic_mask.data = c.input<float>(kCyclicMask);
    args_.keep.data = c.input<bool>(kKeep);
    args_.lengths.data = c.input<int64_t>(kLengths);
    args_.starts.data = c.input<int64_t>(kStarts);
    args_.sinks.data = c.input<float>(kSinks);
    args_.y.data = c.output<float>(0);
    AttentionArgs args = args_;
    if (attend_ == ZonedAttention && c.has_input(kLengths)) {
      const ArrayRef<int64_t> lengths = c.input(kLengths).values<int64_t>();
      if (!llvm::is_splat(lengths)) return Invalid("masks by zones need sequences of one length");
      args.keys = lengths.front();
      args.lengths.data = nullptr;
    }
    attend_(args, c.scratch<float>(), &c.pool());
    return OkStatus();
  }

  bool Unprepare() override { return true; }

 private:
  template <typename T>
  void Point(const RunContext& c, int input, HeadArray<const T>& array) const {
    array.data = reinterpret_cast<const T*>(c.input(input).raw()) + offsets_[input];
  }

  template <typename T = float>
  HeadArray<const T> Place(const PrepareContext& c, int input) {
    auto array = ArrayOver<const T>(c.dims(input), c.attrs().Ints(kAxesAttr[input]));
    if (const DimsRef heads = c.attrs().Ints(kHeadsAttr[input]); !heads.empty()) {
      offsets_[input] = heads[0] * array.head_stride;
      if (heads[1] == 1) array.head_stride = 0;
    }
    return array;
  }

  AttentionArgs args_;
  decltype(&Attention) attend_ = nullptr;
  std::array<int64_t, 3> offsets_ = {};
};

// All that follows q, k and v.
void AttentionClauses(OpDeclaration& op) {
  op.OPTIONAL_INPUT(mask, "f32")
      .OPTIONAL_INPUT(keep, "bool")
      .OPTIONAL_INPUT(lengths, "i64")
      .OPTIONAL_INPUT(starts, "i64")
      .OPTIONAL_INPUT(sinks, "f32")
      .OPTIONAL_INPUT(cyclic_mask, "f32")
      .OUTPUT(y, "f32")
      .ATTR(q_axes, ListInt, Dims{0, 1, 2, 3})
      .ATTR(k_axes, ListInt, Dims{0, 1, 2, 3})
      .ATTR(v_axes, ListInt, Dims{0, 1, 2, 3})
      .ATTR(y_axes, ListInt, Dims{0, 1, 2, 3})
      .ATTR(q_heads, ListInt, Dims{})
      .ATTR(k_heads, ListInt, Dims{})
      .ATTR(v_heads, ListInt, Dims{})
      .ATTR(group, Int, 1)
      .ATTR(scale, Float, 1.0)
      .ATTR(fill, Float, 0.0)
      .ATTR(zeroes_nan, Int, 0)
      .ATTR(window_before, Int, kNoWindow)
      .ATTR(window_after, Int, kNoWindow)
      .ATTR(masks_by_zone, Int, 0)
      .ATTR(softcap, Float, 0.0)
      .ATTR(zeroes_masked_rows, Int, 0)
      .ATTR(precision, String, "f32")
      .Infer(InferAttention)
      .Continuous()
      .Kernel<AttentionKernel>();
}

REG_OP(FusedAttention)
    .Doc("Scaled dot-product attention, from scores to weighted sum.")
    .INPUT(q, "f32")
    .INPUT(k, "f32")
    .INPUT(v, "f32")
    .With(AttentionClauses);

REG_OP(HalfAttention)
    .Doc("FusedAttention over keys and values that are stored as half floats.")
    .INPUT(q, "f32")
    .INPUT(k, "T")
    .INPUT(v, "T")
    .DATATYPE(T, kHalfTypes)
    .With(AttentionClauses);

}  // namespace
}  // namespace openatc
