// Helpers for CUDA kernels. Without nvcc it adds nothing to op_kernel.h.
#pragma once

#include "tensorflow/core/framework/op_kernel.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>

#include <algorithm>

// Each thread of the grid takes its share of [0, count).
#define GPU_1D_KERNEL_LOOP(i, count)                                       \
  for (auto i = decltype(+(count))(blockIdx.x * blockDim.x + threadIdx.x), \
            i##_step = decltype(+(count))(gridDim.x * blockDim.x);         \
       i<(count); i = (count) - i> i##_step ? i + i##_step : (count))
#define CUDA_1D_KERNEL_LOOP GPU_1D_KERNEL_LOOP

namespace tensorflow {
inline namespace openatc_v1 {

template <typename T>
__host__ __device__ T ldg(const T* address) {
  return *address;
}

struct GpuLaunchConfig {
  int virtual_thread_count;
  int thread_per_block;
  int block_count;
};

// For a kernel that uses GPU_1D_KERNEL_LOOP.
inline GpuLaunchConfig GetGpuLaunchConfig(int count, const Eigen::GpuDevice& /*device*/) {
  return {count, 256, std::min(std::max(count - 1, 0) / 256 + 1, 4096)};
}

template <typename... Parameters, typename... Arguments>
Status GpuLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
                       cudaStream_t stream, Arguments... arguments) {
  kernel<<<grid, block, shared_bytes, stream>>>(arguments...);
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? OkStatus() : errors::Internal(cudaGetErrorString(error));
}

}  // namespace openatc_v1
}  // namespace tensorflow
#endif
