// The GPU's kernel.
#include <cuda_runtime_api.h>

#include <algorithm>

#include "normalize.h"

namespace example {
namespace {

struct Images {
  int64_t count, height, width, channels;
};

template <typename T>
__global__ void NormalizePlanes(const T* pixels, float* planes, Images images, int64_t channel,
                                float mean, float deviation, bool mirror) {
  const int64_t area = images.height * images.width;
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t i = first; i < images.count * area; i += int64_t{gridDim.x} * blockDim.x) {
    const int64_t x = i % images.width;
    const int64_t pixel = mirror ? i - x + (images.width - 1 - x) : i;
    planes[(i / area * images.channels + channel) * area + i % area] =
        (pixels[pixel * images.channels + channel] - mean) / deviation;
  }
}

}  // namespace

// Called once for the batch. It queues its work on the model's stream, and does not wait.
template <>
void NormalizeImage<dali::GPUBackend>::RunImpl(dali::DeviceWorkspace& ws) {
  const auto& input = ws.Input<dali::GPUBackend>(0);
  if (input.size() == 0) return;
  float* planes = ws.Output<dali::GPUBackend>(0).mutable_data<float>();
  const dali::TensorShape<> shape = input.tensor_shape(0);
  const Images images = {batch_size_, shape[0], shape[1], shape[2]};
  constexpr int kThreads = 256;
  const int blocks = std::min<int64_t>(dali::div_ceil(input.size() / shape[2], kThreads), 1 << 16);
  for (int64_t c = 0; c < images.channels; ++c) {
    TYPE_SWITCH(input.type().id(), dali::type2id, T, (uint8_t, float),
                (NormalizePlanes<<<blocks, kThreads, 0, ws.stream()>>>(
                     input.data<T>(), planes, images, c, mean_[c], deviation_[c], mirror_);),
                (DALI_FAIL("SetupImpl admits no other type");))
  }
  CUDA_CALL(cudaGetLastError());
}

}  // namespace example

DALI_REGISTER_OPERATOR(NormalizeImage, example::NormalizeImage<dali::GPUBackend>, dali::GPU);
