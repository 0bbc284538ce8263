// What the layout pass makes of InstanceNormalization and GroupNormalization.
#include "kernels/vector/pixel_group_norm.h"

#include "opp/fused_activation.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kScale, kBias };

Status InferPixelGroupNorm(InferContext& c) {
  RETURN_IF_ERROR(FusedActivationOf(c.attrs()).status());
  const Shape& x = c.shape(kX);
  if (x.rank() < 2) return Invalid("the input is {}, and needs the axes [N, ..., C]", x);
  const int64_t groups = c.attrs().Int("num_groups");
  if (groups < 1 || (x[-1].is_constant() && x[-1].value() % groups != 0)) {
    return Invalid("{} channels do not make {} equal groups", x[-1], groups);
  }
  for (const int input : {kScale, kBias}) {
    if (!ProvablyDiffer(c.shape(input), Shape{x[-1]})) continue;
    return Invalid("input {} is {}, but there are {} channels", input, c.shape(input), x[-1]);
  }
  return c.SetShape(0, x);
}

class PixelGroupNormKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims x = c.dims(kX);
    const int64_t groups = c.attrs().Int("num_groups");
    args_ = {.batch = x.front(),
             .groups = groups,
             .channels_per_group = x.back() / groups,
             .area = Product(DimsRef(x).drop_front().drop_back()),
             .epsilon = c.attrs().Float("epsilon")};
    ASSIGN_OR_RETURN(activation_, FusedActivationOf(c.attrs()));
    c.RequestScratch(PixelGroupNormScratchSize(args_) * sizeof(double));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.x = c.input<float>(kX);
    args_.scale = c.input<float>(kScale);
    args_.bias = c.input<float>(kBias);
    args_.y = c.output<float>(0);
    PixelGroupNorm(args_, activation_, c.scratch<double>(), &c.pool());
    return OkStatus();
  }

 private:
  GroupNormArgs args_;
  Activation activation_;
};

REG_OP(PixelGroupNormalization)
    .Doc("GroupNormalization of an image whose channels are last, with an activation.")
    .INPUT(X, "f32")
    .INPUT(scale, "f32")
    .INPUT(B, "f32")
    .OUTPUT(Y, "f32")
    .REQUIRED_ATTR(num_groups, Int)
    .ATTR(epsilon, Float, 1e-5)
    .With(FusedActivationAttrs)
    .InPlace({kX})
    .Infer(InferPixelGroupNorm)
    .Continuous()
    .Kernel<PixelGroupNormKernel>();

}  // namespace
}  // namespace openatc
