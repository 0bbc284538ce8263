#include "itex/core/ops/op_init.h"
#include "itex/core/utils/op_kernel.h"

namespace itex {
namespace {

class ScaledOp : public OpKernel {
 public:
  explicit ScaledOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("factor", &factor_));
  }

  void Compute(OpKernelContext* context) override {
    const Tensor& x = context->input(0);
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    for (int i = 0; i < x.NumElements(); ++i) y->flat<float>()(i) = factor_ * x.flat<float>()(i);
  }

 private:
  float factor_ = 0;
};

void Define() {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("ItexScaled");
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  TF_OpDefinitionBuilderAddAttr(builder, "factor: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, unchanged_shape_fn);
  const StatusUniquePtr status(TF_NewStatus());
  TF_RegisterOpDefinition(builder, status.get());
}

}  // namespace

REGISTER_KERNEL_BUILDER(Name("ItexScaled").Device(DEVICE_CPU), ScaledOp);
ITEX_REGISTER_OPS(Define);

}  // namespace itex
