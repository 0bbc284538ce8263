#include "eltwise_base.h"

namespace itex {

template <typename Device, typename T>
class GeluOp : public EltwiseBaseOp<Device, T> {
 public:
  explicit GeluOp(OpKernelConstruction* context)
      : EltwiseBaseOp<Device, T>(context, algorithm::eltwise_gelu_erf, 0, 0) {
    bool approximate = false;
    OP_REQUIRES_OK(context, context->GetAttr("approximate", &approximate));
    if (approximate) this->alg_kind_ = algorithm::eltwise_gelu_tanh;
  }
};

#define REGISTER_CPU(T)                                                           \
  REGISTER_KERNEL_BUILDER(Name("Gelu").Device(DEVICE_CPU).TypeConstraint<T>("T"), \
                          GeluOp<CPUDevice, T>)
TF_CALL_CPU_NUMBER_TYPES(REGISTER_CPU);

#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
#define REGISTER_GPU(T)                                                           \
  REGISTER_KERNEL_BUILDER(Name("Gelu").Device(DEVICE_GPU).TypeConstraint<T>("T"), \
                          GeluOp<GPUDevice, T>)
TF_CALL_GPU_NUMBER_TYPES(REGISTER_GPU);
#endif

}  // namespace itex
