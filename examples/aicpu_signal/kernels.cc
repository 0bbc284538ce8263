// The operators' AI CPU kernels.
#include "cpu_kernel.h"
#include "cpu_kernel_utils.h"
#include "cust_cpu_utils.h"

namespace aicpu {

class SmoothRowsKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    const Tensor* input = ctx.Input(0);
    const std::shared_ptr<TensorShape> shape = input->GetTensorShape();
    const float decay = ctx.GetAttr("decay")->GetFloat();
    const float start = ctx.GetAttr("start")->GetFloat();
    KERNEL_CHECK_FALSE(input->GetDataType() == DT_FLOAT && shape->GetDims() > 0,
                       KERNEL_STATUS_PARAM_INVALID, "x must be rows of floats");
    KERNEL_CHECK_FALSE(decay >= 0 && decay <= 1, KERNEL_STATUS_PARAM_INVALID,
                       "decay is %g, which is not in [0, 1]", decay);
    if (input->NumElements() == 0) return KERNEL_STATUS_OK;

    const auto* x = static_cast<const float*>(input->GetData());
    auto* y = static_cast<float*>(ctx.Output(0)->GetData());
    const int64_t length = shape->GetDimSize(shape->GetDims() - 1);
    const auto smooth = [&](int64_t first_row, int64_t end_row) {
      for (int64_t row = first_row; row < end_row; ++row) {
        float level = start;
        for (int64_t i = row * length; i < (row + 1) * length; ++i) {
          y[i] = level = (decay * level) + ((1 - decay) * x[i]);
        }
      }
    };
    // About as many elements as repay a thread.
    const int64_t rows_per_unit = 1 + (4096 / length);
    return CpuKernelUtils::ParallelFor(ctx, input->NumElements() / length, rows_per_unit, smooth);
  }
};

class FindAboveKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    const Tensor* input = ctx.Input(0);
    KERNEL_CHECK_FALSE(input->GetDataType() == DT_FLOAT, KERNEL_STATUS_PARAM_INVALID,
                       "x must be floats");
    const float threshold = ctx.GetAttr("threshold")->GetFloat();
    const auto* x = static_cast<const float*>(input->GetData());
    auto* positions = static_cast<int64_t*>(ctx.Output(0)->GetData());
    const int64_t size = input->NumElements();
    int64_t count = 0;
    for (int64_t i = 0; i < size; ++i) {
      if (x[i] > threshold) positions[count++] = i;
    }
    ctx.Output(0)->GetTensorShape()->SetDimSizes({count});
    CUST_KERNEL_LOG_DEBUG(ctx, "found %lld", static_cast<long long>(count));
    return KERNEL_STATUS_OK;
  }
};

REGISTER_CPU_KERNEL("SmoothRows", SmoothRowsKernel);
REGISTER_CPU_KERNEL("FindAbove", FindAboveKernel);

}  // namespace aicpu
