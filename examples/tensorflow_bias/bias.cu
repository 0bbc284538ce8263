// The GPU's kernel.
#include <algorithm>

#include "bias.h"
#include "tensorflow/core/util/gpu_kernel_helper.h"

namespace example {
namespace {

__global__ void AddBiasKernel(int64_t size, int64_t width, const float* x, const float* bias,
                              float* y) {
  GPU_1D_KERNEL_LOOP(i, size) { y[i] = x[i] + bias[i % width]; }
}

}  // namespace

void AddBias(const Eigen::GpuDevice& gpu, int64_t size, int64_t width, const float* x,
             const float* bias, float* y) {
  const auto config = tensorflow::GetGpuLaunchConfig(std::min<int64_t>(size, INT32_MAX), gpu);
  TF_CHECK_OK(tensorflow::GpuLaunchKernel(AddBiasKernel, config.block_count,
                                          config.thread_per_block, 0, gpu.stream(), size, width, x,
                                          bias, y));
}

REGISTER_KERNEL_BUILDER(Name("AddBias").Device(tensorflow::DEVICE_GPU),
                        AddBiasOp<Eigen::GpuDevice>);

}  // namespace example
