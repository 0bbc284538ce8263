// The calls that have a meaning only on an NPU.
#include "acl/acl_npu_only.h"
#include "compat/acl/call.h"

namespace openatc::acl {
namespace {

aclError NoFault(const char* function) {
  return Call(function, [] {
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"it describes a fault of an NPU, and there is none"},
                  "ask aclGetRecentErrMsg why a run failed");
  });
}

template <typename T>
T NoFault(const char* function, T answer) {
  NoFault(function);
  return answer;
}

aclError NoKernel(const char* function) {
  return Call(function, [] {
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"a kernel in an NPU's machine code cannot run here"},
                  "give the operator a CPU kernel in a package, and call aclopCompileAndExecute");
  });
}

}  // namespace

extern "C" {

aclError aclrtSetExceptionInfoCallback(aclrtExceptionInfoCallback) { return ACL_SUCCESS; }

uint32_t aclrtGetDeviceIdFromExceptionInfo(const aclrtExceptionInfo*) {
  return NoFault(__func__, UINT32_MAX);
}

uint32_t aclrtGetStreamIdFromExceptionInfo(const aclrtExceptionInfo*) {
  return NoFault(__func__, UINT32_MAX);
}

uint32_t aclrtGetTaskIdFromExceptionInfo(const aclrtExceptionInfo*) {
  return NoFault(__func__, UINT32_MAX);
}

aclError aclmdlCreateAndGetOpDesc(uint32_t, uint32_t, uint32_t, char*, size_t, aclTensorDesc**,
                                  size_t*, aclTensorDesc**, size_t*) {
  return NoFault(__func__);
}

aclTensorDesc* aclGetTensorDescByIndex(aclTensorDesc*, size_t) {
  return NoFault(__func__, nullptr);
}

void* aclGetTensorDescAddress(const aclTensorDesc*) { return NoFault(__func__, nullptr); }

aclError aclopRegisterCompileFunc(const char*, aclopCompileFunc) { return NoKernel(__func__); }

aclError aclopCreateKernel(const char*, const char*, const char*, void*, int, aclopEngineType,
                           aclDataDeallocator) {
  return NoKernel(__func__);
}

aclError aclopSetKernelArgs(aclopKernelDesc*, const char*, uint32_t, const void*, uint32_t) {
  return NoKernel(__func__);
}

aclError aclopUpdateParams(const char*, int, const aclTensorDesc* const*, int,
                           const aclTensorDesc* const*, const aclopAttr*) {
  return NoKernel(__func__);
}

}  // extern "C"
}  // namespace openatc::acl
