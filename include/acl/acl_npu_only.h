/* Calls that concern only an NPU. Programs that name them build and link. This header is C99. */
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_op.h"

typedef struct aclrtExceptionInfo aclrtExceptionInfo;
typedef void (*aclrtExceptionInfoCallback)(aclrtExceptionInfo* info);

typedef struct aclopKernelDesc aclopKernelDesc;
typedef void (*aclDataDeallocator)(void* data, size_t size);
typedef aclError (*aclopCompileFunc)(int num_inputs, const aclTensorDesc* const input_descs[],
                                     int num_outputs, const aclTensorDesc* const output_descs[],
                                     const aclopAttr* attrs, aclopKernelDesc* kernel);

#ifdef __cplusplus
extern "C" {
#endif

/* Succeeds, but the callback is for faults of an NPU's cores, and is never called. */
ACL_FUNC_VISIBILITY aclError aclrtSetExceptionInfoCallback(aclrtExceptionInfoCallback callback);

/* What that callback would ask. They fail, with 0xFFFFFFFF, ACL_ERROR_API_NOT_SUPPORT or null. */
ACL_FUNC_VISIBILITY uint32_t aclrtGetDeviceIdFromExceptionInfo(const aclrtExceptionInfo* info);
ACL_FUNC_VISIBILITY uint32_t aclrtGetStreamIdFromExceptionInfo(const aclrtExceptionInfo* info);
ACL_FUNC_VISIBILITY uint32_t aclrtGetTaskIdFromExceptionInfo(const aclrtExceptionInfo* info);
ACL_FUNC_VISIBILITY aclError aclmdlCreateAndGetOpDesc(uint32_t device, uint32_t stream,
                                                      uint32_t task, char* name, size_t room,
                                                      aclTensorDesc** inputs, size_t* num_inputs,
                                                      aclTensorDesc** outputs, size_t* num_outputs);
ACL_FUNC_VISIBILITY aclTensorDesc* aclGetTensorDescByIndex(aclTensorDesc* descs, size_t index);
ACL_FUNC_VISIBILITY void* aclGetTensorDescAddress(const aclTensorDesc* desc);

/* Kernels in an NPU's machine code. Each call gives ACL_ERROR_API_NOT_SUPPORT. */
ACL_FUNC_VISIBILITY aclError aclopRegisterCompileFunc(const char* type, aclopCompileFunc select);
ACL_FUNC_VISIBILITY aclError aclopCreateKernel(const char* type, const char* id, const char* name,
                                               void* code, int size, aclopEngineType engine,
                                               aclDataDeallocator deallocator);
ACL_FUNC_VISIBILITY aclError aclopSetKernelArgs(aclopKernelDesc* kernel, const char* id,
                                                uint32_t blocks, const void* arguments,
                                                uint32_t size);
ACL_FUNC_VISIBILITY aclError aclopUpdateParams(const char* type, int num_inputs,
                                               const aclTensorDesc* const input_descs[],
                                               int num_outputs,
                                               const aclTensorDesc* const output_descs[],
                                               const aclopAttr* attrs);

#ifdef __cplusplus
}
#endif
