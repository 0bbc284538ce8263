#include "opp/fused_attention/fused_attention.h"

#include <algorithm>

#include "kernels/attention/attention.h"
#include "opp/broadcast_to.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The kernel needs the features of queries and results to be contiguous.
Status CheckAxes(DimsRef axes, bool features_last) {
  const Dims all = {0, 1, 2, 3};
  if (std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end()) &&
      (!features_last || axes[kFeatureAxis] == 3)) {
    return OkStatus();
  }
  return Invalid("{} is not a usable order of axes", ToString(axes));
}

// An operand as [batch, head, position, feature].
Result<Shape> LogicalShape(const OperandContext& c, int input) {
  const Shape& stored = c.shape(input);
  if (stored.rank() != 4) return Invalid("input {} is {}, and needs rank 4", input, stored);
  const DimsRef axes = c.attrs().Ints(kAxesAttr[input]);
  RETURN_IF_ERROR(CheckAxes(axes, input == kQuery));
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(stored[axis]);
  const DimsRef heads = c.attrs().Ints(kHeadsAttr[input]);
  if (heads.empty()) return shape;
  const Dim all = shape[kHeadAxis];
  if (heads.size() != 2 || heads[0] < 0 || heads[1] < 0 ||
      (all.is_constant() && heads[1] > all.value() - heads[0])) {
    return Invalid("{} is not a range of {} heads", ToString(heads), all);
  }
  shape.Set(kHeadAxis, heads[1]);
  return shape;
}

// [batch, head, query, key].
Result<Shape> ScoreShape(const OperandContext& c) {
  ASSIGN_OR_RETURN(const Shape q, LogicalShape(c, kQuery));
  ASSIGN_OR_RETURN(const Shape k, LogicalShape(c, kKey));
  ASSIGN_OR_RETURN(const Shape v, LogicalShape(c, kValue));
  const int64_t group = c.attrs().Int("group");
  if (group < 1 || group > INT32_MAX) return Invalid("group {} is out of range", group);
  if (ProvablyDiffer(q[kFeatureAxis], k[kFeatureAxis])) {
    return Invalid("queries {} and keys {} differ in their last size", q, k);
  }
  ASSIGN_OR_RETURN(Shape scores, Broadcast(q.DropBack(1).Append({1}),
                                           {k[0], k[kHeadAxis] * group, 1, k[kPositionAxis]}));
  for (const int input : {kMask, kKeep}) {
    if (!c.has_input(input)) continue;
    ASSIGN_OR_RETURN(scores, Broadcast(scores, c.shape(input)));
  }
  if (scores.rank() != 4 || ProvablyDiffer(scores[3], v[kPositionAxis])) {
    return Invalid("cannot multiply the attention weights {} by the values {}", scores, v);
  }
  return Broadcast(scores, {v[0], v[kHeadAxis] * group, 1, 1});
}

Status InferAttention(InferContext& c) {
  ASSIGN_OR_RETURN(Shape result, ScoreShape(c));
  result.Set(kFeatureAxis, (*LogicalShape(c, kValue))[kFeatureAxis]);
  const DimsRef axes = c.attrs().Ints("y_axes");
  RETURN_IF_ERROR(CheckAxes(axes, true));
  Shape stored = result;
  for (int i = 0; i < 4; ++i) stored.Set(axes[i], result[i]);
  return c.SetShape(0, stored);
}

template <typename T>
HeadArray<T> ArrayOver(DimsRef dims, DimsRef axes) {
  const Dims strides = BroadcastStrides(dims, 4);
  return {nullptr, strides[axes[0]], strides[axes[1]], strides[axes[2]], strides[axes[3]]};
}

class AttentionKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims scores = ScoreShape(c)->ToDims();
    args_ = {.batch = scores[0],
             .heads = scores[1],
             .key_heads = scores[1] / c.attrs().Int("group"),
             .queries = scores[2],
             .keys = scores[3],
             .depth = LogicalShape(c, kQuery)->ToDims().back(),
             .value_depth = LogicalShape(c, kValue)->ToDims().back(),
             .q = Place(c, kQuery),
             .k = Place(c, kKey),
             .v = Place(c, kValue),
             .y = ArrayOver<float>(c.output_dims(0), c.attrs().Ints("y_axes")),
             .scale = c.attrs().Float("scale"),
             .fill = c.attrs().Float("fill"),
             .zeroes_nan = c.attrs().Bool("zeroes_nan")};
    if (c.has_input(kKeep)) args_.keep = ArrayOver<const bool>(c.dims(kKeep), {0, 1, 2, 3});
    if (c.has_input(kMask)) args_.mask = ArrayOver<const float>(c.dims(kMask), {0, 1, 2, 3});
    if (args_.k.head_stride == 0 && args_.v.head_stride == 0) args_.key_heads = 1;
    c.ReportWork(static_cast<double>(Product(scores)) *
                 static_cast<double>(args_.depth + args_.value_depth));
    c.RequestScratch(AttentionScratchSize(args_, c.threads()) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.q.data = c.input<float>(kQuery) + starts_[kQuery];
    args_.k.data = c.input<float>(kKey) + starts_[kKey];
    args_.v.data = c.input<float>(kValue) + starts_[kValue];
    args_.mask.data = c.input<float>(kMask);
    args_.keep.data = c.input<bool>(kKeep);
    args_.y.data = c.output<float>(0);
    Attention(args_, c.scratch<float>(), &c.pool());
    return OkStatus();
  }

 private:
  HeadArray<const float> Place(const PrepareContext& c, int input) {
    auto array = ArrayOver<const float>(c.dims(input), c.attrs().Ints(kAxesAttr[input]));
    if (const DimsRef heads = c.attrs().Ints(kHeadsAttr[input]); !heads.empty()) {
      starts_[input] = heads[0] * array.head_stride;
      if (heads[1] == 1) array.head_stride = 0;
    }
    return array;
  }

  AttentionArgs args_;
  std::array<int64_t, 3> starts_ = {};
};

REG_OP(FusedAttention)
    .Doc("Scaled dot-product attention, from scores to weighted sum.")
    .INPUT(q, "f32")
    .INPUT(k, "f32")
    .INPUT(v, "f32")
    .OPTIONAL_INPUT(mask, "f32")
    .OPTIONAL_INPUT(keep, "bool")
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
    .Infer(InferAttention)
    .Continuous()
    .Kernel<AttentionKernel>();

}  // namespace
}  // namespace openatc
