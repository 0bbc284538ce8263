/* Run-time compilation: C++ source to machine code when a model is compiled, and that code loaded
 * from memory and launched where the model runs, with no compiler. This header is C99.
 *
 * A kernel is a function of the form
 *
 *   extern "C" void name(const void* args, uint32_t block, uint32_t blocks);
 */
#pragma once

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void* aclrtcProg;
typedef void* aclrtBinHandle;
typedef void* aclrtFuncHandle;
/* There are no load options: pass null. */
typedef struct aclrtBinaryLoadOptions aclrtBinaryLoadOptions;

/* `name` labels the source in the log. The source can include headers[i] as include_names[i]. */
ACL_FUNC_VISIBILITY aclError aclrtcCreateProg(aclrtcProg* prog, const char* src, const char* name,
                                              int num_headers, const char* const* headers,
                                              const char* const* include_names);
/* Each option is one argument for the compiler: $OPENATC_RTC_CXX, or else c++, g++ or clang++.
 * The code runs on any CPU of this architecture, unless an option such as -mavx2 asks for more. */
ACL_FUNC_VISIBILITY aclError aclrtcCompileProg(aclrtcProg prog, int num_options,
                                               const char* const* options);
/* The size includes a final zero byte. */
ACL_FUNC_VISIBILITY aclError aclrtcGetCompileLogSize(aclrtcProg prog, size_t* size);
ACL_FUNC_VISIBILITY aclError aclrtcGetCompileLog(aclrtcProg prog, char* log);
ACL_FUNC_VISIBILITY aclError aclrtcGetBinDataSize(aclrtcProg prog, size_t* size);
ACL_FUNC_VISIBILITY aclError aclrtcGetBinData(aclrtcProg prog, char* data);
ACL_FUNC_VISIBILITY aclError aclrtcDestroyProg(aclrtcProg* prog);

/* Takes the bytes of aclrtcGetBinData, and refuses code that this CPU cannot run, or that another
 * user or machine compiled, unless the model was loaded with trust_embedded_code. Each load is
 * separate from every other, so kernels may share a name. */
ACL_FUNC_VISIBILITY aclError aclrtBinaryLoadFromData(const void* data, size_t length,
                                                     const aclrtBinaryLoadOptions* options,
                                                     aclrtBinHandle* binary);
/* The handle is the function's address, valid until the binary is unloaded. */
ACL_FUNC_VISIBILITY aclError aclrtBinaryGetFunction(aclrtBinHandle binary, const char* name,
                                                    aclrtFuncHandle* function);
ACL_FUNC_VISIBILITY aclError aclrtBinaryUnLoad(aclrtBinHandle binary);

/* Calls the kernel once for each block, and returns when all are done. Inside Execute the blocks
 * are spread over the runtime's threads. A stream from aclrtCreateStream is synchronised first. */
ACL_FUNC_VISIBILITY aclError aclrtLaunchKernel(aclrtFuncHandle function, uint32_t blocks,
                                               const void* args, size_t args_size,
                                               aclrtStream stream);
/* The stream that Execute is given. Its work is done when the call that submits it returns. */
ACL_FUNC_VISIBILITY aclrtStream aclrtGetKernelStream(void);

#ifdef __cplusplus
}
#endif
