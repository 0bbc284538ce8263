#include "cpu_kernel.h"

namespace aicpu {
namespace {

const char* const kNothing = "Nothing";

class NothingKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& context) override { return context.GetInputsSize(); }
};

}  // namespace

REGISTER_CPU_KERNEL(kNothing, NothingKernel);

}  // namespace aicpu
