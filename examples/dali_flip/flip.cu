// The GPU's kernel.
#include <cuda_runtime_api.h>

#include <algorithm>

#include "flip.h"

namespace example {
namespace {

__global__ void FlipBytes(const char* from, char* to, int64_t rows, int64_t width) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < rows * width; i += step) {
    to[i] = from[(rows - 1 - i / width) * width + i % width];
  }
}

}  // namespace

template <>
void FlipRows<dali::GPUBackend>::RunImpl(dali::Workspace& ws) {
  const auto& input = ws.Input<dali::GPUBackend>(0);
  auto& output = ws.Output<dali::GPUBackend>(0);
  for (int i = 0; i < input.num_samples(); ++i) {
    const int64_t bytes = input.shape().tensor_size(i) * input.type_info().size();
    if (bytes == 0) continue;
    const int64_t rows = input.tensor_shape(i)[0];
    constexpr int kThreads = 256;
    const int blocks = std::min<int64_t>(dali::div_ceil(bytes, kThreads), 1 << 16);
    FlipBytes<<<blocks, kThreads, 0, ws.stream()>>>(
        static_cast<const char*>(input[i].raw_data()),
        static_cast<char*>(output[i].raw_mutable_data()), rows, bytes / rows);
  }
  CUDA_CALL(cudaGetLastError());
}

}  // namespace example

DALI_REGISTER_OPERATOR(FlipRows, example::FlipRows<dali::GPUBackend>, dali::GPU);
