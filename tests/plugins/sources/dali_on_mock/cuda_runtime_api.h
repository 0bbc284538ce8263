// The little of CUDA's runtime that DALI's headers use, over the driver of mock_cuda.cc.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
using cudaStream_t = struct CUstream_st*;
enum cudaError_t : int { cudaSuccess };
enum cudaMemcpyKind : int { cudaMemcpyDefault };
constexpr cudaStream_t cudaStreamLegacy = nullptr;

extern "C" {
cudaError_t cudaMalloc(void** memory, size_t bytes) __asm__("cuMemAlloc_v2");
cudaError_t cudaFree(void* memory) __asm__("cuMemFree_v2");
cudaError_t cudaDeviceSynchronize() __asm__("cuCtxSynchronize");
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                            cudaStream_t stream) __asm__("cuMemsetD8Async");
cudaError_t cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, cudaStream_t stream);
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t stream) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
}
inline const char* cudaGetErrorString(cudaError_t) { return "the mock refused"; }
// NOLINTEND(readability-identifier-naming)
