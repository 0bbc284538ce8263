#include "cpu_kernel.h"
#include "graph/operator_reg.h"

// clang-format off
namespace ge {
REG_OP(AicpuScaled)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(factor, Float)
    .OP_END_FACTORY_REG(AicpuScaled)
COMMON_INFER_FUNC_REG(AicpuScaled, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
}  // namespace ge
// clang-format on

namespace aicpu {

class ScaledKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    const auto* x = static_cast<const float*>(ctx.Input(0)->GetData());
    auto* y = static_cast<float*>(ctx.Output(0)->GetData());
    const float factor = ctx.GetAttr("factor")->GetFloat();
    for (int64_t i = 0; i < ctx.Input(0)->NumElements(); ++i) y[i] = factor * x[i];
    return 0;
  }
};

REGISTER_CPU_KERNEL("AicpuScaled", ScaledKernel);

}  // namespace aicpu
