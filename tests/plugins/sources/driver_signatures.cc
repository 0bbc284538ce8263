// Compiles only if the back ends declare each function and constant as the vendor's header does.
#include <cstdint>
#include <type_traits>

namespace {

// What the calling convention sees of a type. A handle is a void*, and an enum is an int.
template <typename T>
struct Seen {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <>
struct Seen<unsigned long long> {  // NOLINT(google-runtime-int): CUDA's spelling
  using Type = uint64_t;
};
template <typename T>
struct Seen<const T> {
  using Type = const typename Seen<T>::Type;
};
template <typename T>
struct Seen<T*> {
  using Type = std::conditional_t<std::is_class_v<T>, void*, typename Seen<T>::Type*>;
};
template <typename Result, typename... Arguments>
struct Seen<Result(Arguments...)> {
  using Type = typename Seen<Result>::Type(typename Seen<Arguments>::Type...);
};

}  // namespace

#define CHECK_FUNCTION(name, ...) \
  static_assert(std::is_same_v<Seen<decltype(&::name)>::Type, decltype(Driver::name)>, #name);

#ifdef CHECK_CUDA
#include <cuda.h>

#include "device/cuda_driver.h"

namespace openatc::cuda {
OPENATC_CUDA_FUNCTIONS(CHECK_FUNCTION)
static_assert(sizeof(CUresult) == sizeof(Code));
static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && kBlockingStream == CU_STREAM_DEFAULT);
}  // namespace openatc::cuda
#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/opencl_driver.h"

namespace openatc::opencl {
OPENATC_OPENCL_FUNCTIONS(CHECK_FUNCTION)
static_assert(kAllocationFailure == CL_MEM_OBJECT_ALLOCATION_FAILURE);
static_assert(kOutOfHostMemory == CL_OUT_OF_HOST_MEMORY);
static_assert(kInvalidBufferSize == CL_INVALID_BUFFER_SIZE);
static_assert(kBlocking == CL_TRUE && kReadWrite == CL_MEM_READ_WRITE);
static_assert(kDeviceType == CL_DEVICE_TYPE && kDeviceName == CL_DEVICE_NAME);
static_assert(kGpuType == CL_DEVICE_TYPE_GPU && kAnyType == CL_DEVICE_TYPE_ALL);
static_assert(kContextPlatform == CL_CONTEXT_PLATFORM);
}  // namespace openatc::opencl
#endif
