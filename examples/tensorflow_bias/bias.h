// Adds a vector to the last axis of a tensor, as an ordinary TensorFlow operator.
#pragma once

#include "tensorflow/core/framework/op_kernel.h"

namespace example {

// Each device has its own.
void AddBias(const Eigen::ThreadPoolDevice& cpu, int64_t size, int64_t width, const float* x,
             const float* bias, float* y);
void AddBias(const Eigen::GpuDevice& gpu, int64_t size, int64_t width, const float* x,
             const float* bias, float* y);

template <typename Device>
class AddBiasOp : public tensorflow::OpKernel {
 public:
  explicit AddBiasOp(tensorflow::OpKernelConstruction* context) : tensorflow::OpKernel(context) {}

  // The shape function has checked the inputs.
  void Compute(tensorflow::OpKernelContext* context) override {
    const tensorflow::Tensor& x = context->input(0);
    const tensorflow::Tensor& bias = context->input(1);
    tensorflow::Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    if (x.NumElements() == 0) return;
    AddBias(context->eigen_device<Device>(), x.NumElements(), bias.NumElements(),
            x.flat<float>().data(), bias.flat<float>().data(), y->flat<float>().data());
  }
};

}  // namespace example
