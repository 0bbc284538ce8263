// Where data lives. Only code that touches a GPU's memory needs CUDA.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "dali/core/error_handling.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#define OPENATC_DALI_HAS_CUDA
#else
using cudaStream_t = struct CUstream_st*;
#endif

namespace OPENATC_DALI_NAMESPACE {

class CPUBackend {};
class GPUBackend {};

namespace detail {

// The memory that serves both backends.
template <typename Backend, typename Other = Backend>
struct Memory {
#ifdef OPENATC_DALI_HAS_CUDA
  static std::shared_ptr<void> Allocate(size_t bytes) {
    void* memory = nullptr;
    CUDA_CALL(cudaMalloc(&memory, bytes));
    return std::shared_ptr<void>(memory, [](void* freed) {
      cudaDeviceSynchronize();  // cudaFree only may wait for the work that is queued on the memory
      cudaFree(freed);
    });
  }
  // Work on the legacy stream keeps its order with that on the node's.
  static void Clear(void* memory, size_t bytes) {
    CUDA_CALL(cudaMemsetAsync(memory, 0, bytes, cudaStreamLegacy));
  }
  static void Copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
    if (bytes > 0) CUDA_CALL(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  }
  static void Wait() { CUDA_CALL(cudaDeviceSynchronize()); }
#else
  static_assert(sizeof(Backend) == 0, "a GPU operator needs CUDA's headers on the include path");
#endif
};

template <>
struct Memory<CPUBackend> {
  static std::shared_ptr<void> Allocate(size_t bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, bytes) != 0) throw std::bad_alloc();
    return std::shared_ptr<void>(memory, std::free);
  }
  static void Clear(void* memory, size_t bytes) { std::memset(memory, 0, bytes); }
  static void Copy(void* to, const void* from, size_t bytes, cudaStream_t /*stream*/) {
    if (bytes > 0) std::memmove(to, from, bytes);
  }
  static void Wait() {}
};

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
