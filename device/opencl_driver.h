// The part of OpenCL 1.2 that the back end calls, so that building needs no headers. A test
// compares it with CL/cl.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace openatc::opencl {

using Code = int32_t;
using Notify = void (*)(const char*, const void*, size_t, void*);

inline constexpr Code kAllocationFailure = -4;
inline constexpr Code kOutOfHostMemory = -6;
inline constexpr Code kInvalidBufferSize = -61;
inline constexpr uint32_t kBlocking = 1;
inline constexpr uint32_t kDeviceType = 0x1000;
inline constexpr uint32_t kDeviceName = 0x102B;
inline constexpr uint64_t kGpuType = 1 << 2;
inline constexpr uint64_t kAnyType = 0xFFFFFFFF;
inline constexpr uint64_t kReadWrite = 1;
inline constexpr intptr_t kContextPlatform = 0x1084;

#define OPENATC_OPENCL_FUNCTIONS(X)                                                            \
  X(clGetPlatformIDs, Code, uint32_t, void**, uint32_t*)                                       \
  X(clGetDeviceIDs, Code, void*, uint64_t, uint32_t, void**, uint32_t*)                        \
  X(clGetDeviceInfo, Code, void*, uint32_t, size_t, void*, size_t*)                            \
  X(clCreateContext, void*, const intptr_t*, uint32_t, void* const*, Notify, void*, Code*)     \
  X(clCreateCommandQueue, void*, void*, void*, uint64_t, Code*)                                \
  X(clReleaseCommandQueue, Code, void*)                                                        \
  X(clCreateBuffer, void*, void*, uint64_t, size_t, void*, Code*)                              \
  X(clReleaseMemObject, Code, void*)                                                           \
  X(clEnqueueWriteBuffer, Code, void*, void*, uint32_t, size_t, size_t, const void*, uint32_t, \
    void* const*, void**)                                                                      \
  X(clEnqueueReadBuffer, Code, void*, void*, uint32_t, size_t, size_t, void*, uint32_t,        \
    void* const*, void**)                                                                      \
  X(clEnqueueCopyBuffer, Code, void*, void*, void*, size_t, size_t, size_t, uint32_t,          \
    void* const*, void**)                                                                      \
  X(clEnqueueFillBuffer, Code, void*, void*, const void*, size_t, size_t, size_t, uint32_t,    \
    void* const*, void**)                                                                      \
  X(clFinish, Code, void*)

struct Driver {
  // NOLINTNEXTLINE(*-parentheses)
#define OPENATC_MEMBER(name, result, ...) result (*name)(__VA_ARGS__) = nullptr;
  OPENATC_OPENCL_FUNCTIONS(OPENATC_MEMBER)
#undef OPENATC_MEMBER

  template <typename Visit>
  void ForEach(Visit visit) {
#define OPENATC_VISIT(name, ...) visit(#name, name);
    OPENATC_OPENCL_FUNCTIONS(OPENATC_VISIT)
#undef OPENATC_VISIT
  }
};

}  // namespace openatc::opencl
