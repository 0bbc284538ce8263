// The part of CUDA's driver API that the back end calls, so that building needs no toolkit. A test
// compares it with cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace openatc::cuda {

using Code = int;
using Pointer = uint64_t;

inline constexpr Code kOutOfMemory = 2;
// Such a stream also waits for the null stream, which careless kernels use.
inline constexpr unsigned kBlockingStream = 0;

#define OPENATC_CUDA_FUNCTIONS(X)                              \
  X(cuInit, unsigned)                                          \
  X(cuGetErrorName, Code, const char**)                        \
  X(cuDeviceGet, int*, int)                                    \
  X(cuDeviceGetName, char*, int, int)                          \
  X(cuDevicePrimaryCtxRetain, void**, int)                     \
  X(cuCtxPushCurrent_v2, void*)                                \
  X(cuCtxPopCurrent_v2, void**)                                \
  X(cuCtxSynchronize, void)                                    \
  X(cuMemAlloc_v2, Pointer*, size_t)                           \
  X(cuMemFree_v2, Pointer)                                     \
  X(cuStreamCreate, void**, unsigned)                          \
  X(cuStreamDestroy_v2, void*)                                 \
  X(cuStreamSynchronize, void*)                                \
  X(cuMemsetD8Async, Pointer, unsigned char, size_t, void*)    \
  X(cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, void*) \
  X(cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, void*)       \
  X(cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, void*)

struct Driver {
#define OPENATC_MEMBER(name, ...) Code (*name)(__VA_ARGS__) = nullptr;  // NOLINT(*-parentheses)
  OPENATC_CUDA_FUNCTIONS(OPENATC_MEMBER)
#undef OPENATC_MEMBER

  template <typename Visit>
  void ForEach(Visit visit) {
#define OPENATC_VISIT(name, ...) visit(#name, name);
    OPENATC_CUDA_FUNCTIONS(OPENATC_VISIT)
#undef OPENATC_VISIT
  }
};

}  // namespace openatc::cuda
