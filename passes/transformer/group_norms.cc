// Recognises a group normalisation that is written as an InstanceNormalization of regrouped
// channels, with the scale and the bias after it. Once its channels are last, it takes the
// activation too.
#include <llvm/ADT/STLExtras.h>

#include "opp/fused_activation.h"
#include "passes/activation_match.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kScale, kBias };

bool IsFloatConstant(const Value* value) {
  return value->constant() != nullptr && value->dtype() == DType::kF32;
}

// Each element `times` times in a row.
Value* Repeated(const Tensor& values, int64_t times, Rewriter& rw) {
  std::vector<float> result;
  for (const float value : values.values<float>()) result.insert(result.end(), times, value);
  return rw.Constant(Tensor::Of<float>({std::ssize(result)}, result));
}

bool RestoresShape(const Node& reshape, const Value* x) {
  if (reshape.output()->shape() == x->shape()) return true;
  const Node* shape = reshape.input(1)->ProducerIf("Shape");
  return shape != nullptr && shape->input(0) == x &&
         shape->output()->shape()[0] == x->shape().rank();
}

bool KeepsBatch(const Node& reshape) {
  const Tensor* target = reshape.input(1)->constant();
  return reshape.output()->shape()[0] == reshape.input(0)->shape()[0] ||
         (target != nullptr && target->IntAt(0) == 0 && !reshape.attrs.Bool("allowzero"));
}

Match Recognize(Node& back, Rewriter& rw) {
  constexpr int64_t kMaxChannels = 1 << 16;
  const Node* norm = SoleProducer(back.input(0), "InstanceNormalization");
  const Node* regroup = norm != nullptr ? norm->input(kX)->ProducerIf("Reshape") : nullptr;
  if (regroup == nullptr) return rw.Skip("the input is no normalisation of a Reshape");
  if (!llvm::all_of(norm->inputs().drop_front(), IsFloatConstant)) {
    return rw.Skip("the scale or the bias is not a float32 constant");
  }
  Value* x = regroup->input(0);
  const int64_t groups = norm->input(kScale)->constant()->size();
  const Dim channels = x->shape()[1];
  if (!channels.is_constant() || channels.value() > kMaxChannels || groups == 0 ||
      channels.value() % groups != 0 || regroup->output()->shape()[1] != groups ||
      !KeepsBatch(*regroup) || !RestoresShape(back, x)) {
    return rw.Skip("the groups are not whole channels of one sample");
  }
  const auto by_channel = [&](Input input) {
    return Repeated(*norm->input(input)->constant(), channels.value() / groups, rw);
  };
  rw.SetPlace(norm->name, norm->origin, &back);
  return rw.Replace(back,
                    rw.Op("GroupNormalization", {x, by_channel(kScale), by_channel(kBias)},
                          {{"num_groups", groups}, {"epsilon", norm->attrs.Float("epsilon")}}));
}

bool IsFilledWith(const Value* value, float number) {
  return IsFloatConstant(value) &&
         llvm::all_of(value->constant()->values<float>(), [=](float own) { return own == number; });
}

Match AbsorbParameter(Node& root, Rewriter& rw) {
  const Value* normalized = root.input(root.input(0)->constant() != nullptr ? 1 : 0);
  const Node* norm = SoleProducer(normalized, "GroupNormalization");
  if (norm == nullptr) return rw.Skip("it follows no group normalisation that only it reads");
  const Input slot = root.Is("Mul") ? kScale : kBias;
  if (!IsFilledWith(norm->input(kBias), 0) ||
      (slot == kScale && !IsFilledWith(norm->input(kScale), 1))) {
    return rw.Skip("the normalisation has that step or a later one");
  }
  const Value* parameter = OtherInput(root, normalized);
  const Shape& image = normalized->shape();
  const Shape& shape = parameter->shape();
  if (!IsFloatConstant(parameter) || shape.rank() > image.rank() ||
      shape.NumElements() != image[1] || shape[1 - image.rank()] != image[1]) {
    return rw.Skip("the operand is not one constant for each channel");
  }
  std::vector<Value*> inputs = norm->inputs().vec();
  inputs[slot] = Repeated(*parameter->constant(), 1, rw);
  rw.SetPlace(norm->name, norm->origin, &root);
  return rw.Replace(root, rw.Op("GroupNormalization", inputs, norm->attrs));
}

const PassRegistration kPass("recognize-group-norms", Patterns({{"Reshape", Recognize},
                                                                {"Mul", AbsorbParameter},
                                                                {"Add", AbsorbParameter}}));

Match AbsorbActivation(Node& root, Rewriter& rw) {
  const std::optional<Activation> activation = ActivationOf(root);
  const Node* norm = activation ? SoleProducer(root.input(0), "PixelGroupNormalization") : nullptr;
  if (norm == nullptr || HasFusedActivation(norm->attrs)) {
    return rw.Skip("this is not the one activation of a normalisation");
  }
  Attributes attrs = norm->attrs;
  SetFusedActivation(attrs, *activation);
  rw.SetPlace(norm->name, norm->origin, &root);
  return rw.Replace(root, rw.Op(norm->op(), norm->inputs(), attrs));
}

const PassRegistration kActivation("fuse-norm-activation", Patterns({{"", AbsorbActivation}}));

}  // namespace
}  // namespace openatc
