/* Compiles single operators while the program runs. This header is C99. */
#pragma once

#include "acl/acl_op.h"

typedef enum aclCompileType { ACL_COMPILE_SYS, ACL_COMPILE_UNREGISTERED } aclopCompileType;

#ifdef __cplusplus
extern "C" {
#endif

/* Adds a model for aclopExecuteV2, as `atc --singleop` would make it. An absent input has the type
 * ACL_DT_UNDEFINED. Every engine is the CPU. ACL_COMPILE_UNREGISTERED, for which `path` names a TBE
 * source, is refused. */
ACL_FUNC_VISIBILITY aclError aclopCompile(const char* type, int num_inputs,
                                          const aclTensorDesc* const input_descs[], int num_outputs,
                                          const aclTensorDesc* const output_descs[],
                                          const aclopAttr* attrs, aclopEngineType engine,
                                          aclopCompileType source, const char* path);

/* Compiles this case unless it has done so lately, and then does as aclopExecute. */
ACL_FUNC_VISIBILITY aclError aclopCompileAndExecute(
    const char* type, int num_inputs, const aclTensorDesc* const input_descs[],
    const aclDataBuffer* const inputs[], int num_outputs, const aclTensorDesc* const output_descs[],
    aclDataBuffer* const outputs[], const aclopAttr* attrs, aclopEngineType engine,
    aclopCompileType source, const char* path, aclrtStream stream);
/* The same, but as aclopExecuteV2. */
ACL_FUNC_VISIBILITY aclError aclopCompileAndExecuteV2(
    const char* type, int num_inputs, aclTensorDesc* input_descs[], aclDataBuffer* inputs[],
    int num_outputs, aclTensorDesc* output_descs[], aclDataBuffer* outputs[], aclopAttr* attrs,
    aclopEngineType engine, aclopCompileType source, const char* path, aclrtStream stream);

#ifdef __cplusplus
}
#endif
