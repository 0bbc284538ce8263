/* Loads, describes and runs offline models. This header is C99. */
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_rt.h"

#define ACL_MAX_DIM_CNT 128
#define ACL_MAX_TENSOR_NAME_LEN 128
#define ACL_MAX_BATCH_NUM 128
#define ACL_MAX_HW_NUM 128
#define ACL_MAX_SHAPE_COUNT 128
/* The last input of a model that has gears. */
#define ACL_DYNAMIC_TENSOR_NAME "ascend_mbatch_shape_data"

typedef struct aclmdlDesc aclmdlDesc;
typedef struct aclmdlDataset aclmdlDataset;

typedef struct aclmdlIODims {
  char name[ACL_MAX_TENSOR_NAME_LEN];
  size_t dimCount;
  int64_t dims[ACL_MAX_DIM_CNT];
} aclmdlIODims;

typedef struct aclmdlBatch {
  size_t batchCount;
  uint64_t batch[ACL_MAX_BATCH_NUM];
} aclmdlBatch;

typedef struct aclmdlHW {
  size_t hwCount;
  uint64_t hw[ACL_MAX_HW_NUM][2];
} aclmdlHW;

#ifdef __cplusplus
extern "C" {
#endif

ACL_FUNC_VISIBILITY aclError aclmdlLoadFromFile(const char* path, uint32_t* id);
/* Copies the bytes. */
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromMem(const void* data, size_t size, uint32_t* id);
/* The runtime keeps its own memory: it leaves `work` and `weights` alone, and the sizes that it
 * asks for are small. */
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* work,
                                                       size_t work_size, void* weights,
                                                       size_t weights_size);
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromMemWithMem(const void* data, size_t size, uint32_t* id,
                                                      void* work, size_t work_size, void* weights,
                                                      size_t weights_size);
ACL_FUNC_VISIBILITY aclError aclmdlQuerySize(const char* path, size_t* work_size,
                                             size_t* weights_size);
ACL_FUNC_VISIBILITY aclError aclmdlQuerySizeFromMem(const void* data, size_t size,
                                                    size_t* work_size, size_t* weights_size);
/* Runs that have been submitted still finish. */
ACL_FUNC_VISIBILITY aclError aclmdlUnload(uint32_t id);

/* A buffer may be larger than its tensor. An output of free shape whose buffer is null and empty
 * gets memory that the caller passes to aclrtFree. */
ACL_FUNC_VISIBILITY aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs,
                                           aclmdlDataset* outputs);
/* Takes addresses, shapes and the gear now, and reads the data when the stream gets to it. */
ACL_FUNC_VISIBILITY aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs,
                                                aclmdlDataset* outputs, aclrtStream stream);

/* A dim that is free, or differs between gears, is -1. A size is that of the largest gear, and 0 if
 * it has no bound. */
ACL_FUNC_VISIBILITY aclmdlDesc* aclmdlCreateDesc(void);
ACL_FUNC_VISIBILITY aclError aclmdlDestroyDesc(aclmdlDesc* desc);
ACL_FUNC_VISIBILITY aclError aclmdlGetDesc(aclmdlDesc* desc, uint32_t id);
ACL_FUNC_VISIBILITY size_t aclmdlGetNumInputs(const aclmdlDesc* desc);
ACL_FUNC_VISIBILITY size_t aclmdlGetInputSizeByIndex(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY const char* aclmdlGetInputNameByIndex(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclDataType aclmdlGetInputDataType(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclFormat aclmdlGetInputFormat(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclError aclmdlGetInputDims(const aclmdlDesc* desc, size_t index,
                                                aclmdlIODims* dims);
ACL_FUNC_VISIBILITY aclError aclmdlGetInputIndexByName(const aclmdlDesc* desc, const char* name,
                                                       size_t* index);
ACL_FUNC_VISIBILITY size_t aclmdlGetNumOutputs(const aclmdlDesc* desc);
ACL_FUNC_VISIBILITY size_t aclmdlGetOutputSizeByIndex(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY const char* aclmdlGetOutputNameByIndex(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclDataType aclmdlGetOutputDataType(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclFormat aclmdlGetOutputFormat(const aclmdlDesc* desc, size_t index);
ACL_FUNC_VISIBILITY aclError aclmdlGetOutputDims(const aclmdlDesc* desc, size_t index,
                                                 aclmdlIODims* dims);
ACL_FUNC_VISIBILITY aclError aclmdlGetOutputIndexByName(const aclmdlDesc* desc, const char* name,
                                                        size_t* index);
/* For YUV420SP_U8 this gives the bytes, [N,H*3/2,W,1], and aclmdlGetInputDims the image, [N,H,W,3].
 */
ACL_FUNC_VISIBILITY aclError aclmdlGetInputDimsV2(const aclmdlDesc* desc, size_t index,
                                                  aclmdlIODims* dims);
/* As of the model's last choice of a gear, or its last run. */
ACL_FUNC_VISIBILITY aclError aclmdlGetCurOutputDims(const aclmdlDesc* desc, size_t index,
                                                    aclmdlIODims* dims);

/* A dataset does not own its buffers. */
ACL_FUNC_VISIBILITY aclmdlDataset* aclmdlCreateDataset(void);
ACL_FUNC_VISIBILITY aclError aclmdlDestroyDataset(const aclmdlDataset* dataset);
ACL_FUNC_VISIBILITY aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer);
ACL_FUNC_VISIBILITY size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset);
ACL_FUNC_VISIBILITY aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset,
                                                          size_t index);
/* Gives an input of free shape its dims. The dataset keeps a copy. */
ACL_FUNC_VISIBILITY aclError aclmdlSetDatasetTensorDesc(aclmdlDataset* dataset, aclTensorDesc* desc,
                                                        size_t index);
/* The dataset's own description. After a run it has an output's real dims. */
ACL_FUNC_VISIBILITY aclTensorDesc* aclmdlGetDatasetTensorDesc(const aclmdlDataset* dataset,
                                                              size_t index);

/* Choose a gear for the runs of `inputs`. `index` is that of ACL_DYNAMIC_TENSOR_NAME. */
ACL_FUNC_VISIBILITY aclError aclmdlSetDynamicBatchSize(uint32_t id, aclmdlDataset* inputs,
                                                       size_t index, uint64_t batch);
ACL_FUNC_VISIBILITY aclError aclmdlSetDynamicHWSize(uint32_t id, aclmdlDataset* inputs,
                                                    size_t index, uint64_t height, uint64_t width);
/* `dims` has every dim of every input, in order. */
ACL_FUNC_VISIBILITY aclError aclmdlSetInputDynamicDims(uint32_t id, aclmdlDataset* inputs,
                                                       size_t index, const aclmdlIODims* dims);

/* List the gears. A model without that kind has none. `index` is not used: pass -1. */
ACL_FUNC_VISIBILITY aclError aclmdlGetDynamicBatch(const aclmdlDesc* desc, aclmdlBatch* batches);
ACL_FUNC_VISIBILITY aclError aclmdlGetDynamicHW(const aclmdlDesc* desc, size_t index,
                                                aclmdlHW* sizes);
ACL_FUNC_VISIBILITY aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc* desc, size_t index,
                                                            size_t* count);
ACL_FUNC_VISIBILITY aclError aclmdlGetInputDynamicDims(const aclmdlDesc* desc, size_t index,
                                                       aclmdlIODims* dims, size_t count);

#ifdef __cplusplus
}
#endif
