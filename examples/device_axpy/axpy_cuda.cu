// Axpy on CUDA, built ahead of time by nvcc.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "openatc/kernel.h"

namespace {

__global__ void AxpyKernel(int64_t size, float alpha, const float* x, const float* y, float* z) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += step) {
    z[i] = alpha * x[i] + y[i];
  }
}

class Axpy : public openatc::OpKernel {
 public:
  explicit Axpy(const openatc::OpContext& c) : alpha_(c.Float("alpha")) {}

  void Run(const openatc::OpContext& c) override {
    constexpr int kThreads = 256;
    const int64_t size = c.output(0).size();
    if (size == 0) return;
    const auto blocks = static_cast<unsigned>(std::min<int64_t>(size / kThreads + 1, 65535));
    AxpyKernel<<<blocks, kThreads, 0, c.stream<cudaStream_t>()>>>(
        size, alpha_, c.input(0).data<const float>(), c.input(1).data<const float>(),
        c.output(0).data<float>());
    const cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
  }

 private:
  float alpha_;
};

OPENATC_REGISTRAR(bool) = openatc::RegisterKernel<Axpy>(
    "Axpy", openatc::KernelOptions().Device("cuda").Types("T", {OPENATC_F32}));

}  // namespace
