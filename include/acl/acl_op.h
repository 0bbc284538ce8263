/* Runs the single operators that `atc --singleop` has compiled. This header is C99. */
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_rt.h"

typedef struct aclopAttr aclopAttr;
typedef struct aclopHandle aclopHandle;

typedef enum aclEngineType { ACL_ENGINE_SYS, ACL_ENGINE_AICORE, ACL_ENGINE_VECTOR } aclopEngineType;

#ifdef __cplusplus
extern "C" {
#endif

/* Adds the single operators in the folder, and in the folders below it. */
ACL_FUNC_VISIBILITY aclError aclopSetModelDir(const char* folder);
/* Adds one, from a copy of its file's bytes. */
ACL_FUNC_VISIBILITY aclError aclopLoad(const void* data, size_t size);

ACL_FUNC_VISIBILITY aclopAttr* aclopCreateAttr(void);
ACL_FUNC_VISIBILITY void aclopDestroyAttr(const aclopAttr* attrs);
ACL_FUNC_VISIBILITY aclError aclopSetAttrBool(aclopAttr* attrs, const char* name, uint8_t value);
ACL_FUNC_VISIBILITY aclError aclopSetAttrInt(aclopAttr* attrs, const char* name, int64_t value);
ACL_FUNC_VISIBILITY aclError aclopSetAttrFloat(aclopAttr* attrs, const char* name, float value);
ACL_FUNC_VISIBILITY aclError aclopSetAttrString(aclopAttr* attrs, const char* name,
                                                const char* value);
ACL_FUNC_VISIBILITY aclError aclopSetAttrDataType(aclopAttr* attrs, const char* name,
                                                  aclDataType value);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListBool(aclopAttr* attrs, const char* name, int count,
                                                  const uint8_t* values);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListInt(aclopAttr* attrs, const char* name, int count,
                                                 const int64_t* values);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListFloat(aclopAttr* attrs, const char* name, int count,
                                                   const float* values);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListString(aclopAttr* attrs, const char* name, int count,
                                                    const char** values);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListDataType(aclopAttr* attrs, const char* name, int count,
                                                      const aclDataType* values);
ACL_FUNC_VISIBILITY aclError aclopSetAttrListListInt(aclopAttr* attrs, const char* name,
                                                     int num_lists, const int* counts,
                                                     const int64_t* const values[]);

/* Submits the model that has this type, these tensors and these attributes. When it has run, the
 * output descriptions have the real dims. `attrs` may be null. */
ACL_FUNC_VISIBILITY aclError aclopExecuteV2(const char* type, int num_inputs,
                                            aclTensorDesc* input_descs[], aclDataBuffer* inputs[],
                                            int num_outputs, aclTensorDesc* output_descs[],
                                            aclDataBuffer* outputs[], aclopAttr* attrs,
                                            aclrtStream stream);
/* The same, but leaves the descriptions alone. */
ACL_FUNC_VISIBILITY aclError aclopExecute(const char* type, int num_inputs,
                                          const aclTensorDesc* const input_descs[],
                                          const aclDataBuffer* const inputs[], int num_outputs,
                                          const aclTensorDesc* const output_descs[],
                                          aclDataBuffer* const outputs[], const aclopAttr* attrs,
                                          aclrtStream stream);

/* Chooses the model once, for many runs. */
ACL_FUNC_VISIBILITY aclError aclopCreateHandle(const char* type, int num_inputs,
                                               const aclTensorDesc* const input_descs[],
                                               int num_outputs,
                                               const aclTensorDesc* const output_descs[],
                                               const aclopAttr* attrs, aclopHandle** handle);
ACL_FUNC_VISIBILITY void aclopDestroyHandle(aclopHandle* handle);
ACL_FUNC_VISIBILITY aclError aclopExecWithHandle(aclopHandle* handle, int num_inputs,
                                                 const aclDataBuffer* const inputs[],
                                                 int num_outputs, aclDataBuffer* const outputs[],
                                                 aclrtStream stream);

/* Submits the operator Cast, which is compiled at the first call. `truncate` must be 0. */
ACL_FUNC_VISIBILITY aclError aclopCast(const aclTensorDesc* from_desc, const aclDataBuffer* from,
                                       const aclTensorDesc* to_desc, aclDataBuffer* to,
                                       uint8_t truncate, aclrtStream stream);

#ifdef __cplusplus
}
#endif
