/* Loads and runs offline models in the manner of Horizon's runtime, from C99 or C++.
 *
 * A function returns 0, or an hbDNNStatus after it has written the reason to standard error. Any
 * number of threads may run one model at once. */
#ifndef OPENATC_DNN_HB_DNN_H_
#define OPENATC_DNN_HB_DNN_H_

#include <stdint.h>

#include "dnn/hb_dnn_status.h"
#include "dnn/hb_sys.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HB_DNN_TENSOR_MAX_DIMENSIONS 8

typedef void* hbPackedDNNHandle_t;
typedef void* hbDNNHandle_t;
typedef void* hbDNNTaskHandle_t;

typedef enum {
  HB_DNN_LAYOUT_NHWC = 0,
  HB_DNN_LAYOUT_NCHW = 2,
  HB_DNN_LAYOUT_NONE = 255
} hbDNNTensorLayout;

/* An input has the image type that its model's input_type_rt names. */
typedef enum {
  HB_DNN_IMG_TYPE_Y,
  HB_DNN_IMG_TYPE_NV12,
  HB_DNN_IMG_TYPE_NV12_SEPARATE,
  HB_DNN_IMG_TYPE_YUV444,
  HB_DNN_IMG_TYPE_RGB,
  HB_DNN_IMG_TYPE_BGR,
  HB_DNN_TENSOR_TYPE_S4,
  HB_DNN_TENSOR_TYPE_U4,
  HB_DNN_TENSOR_TYPE_S8,
  HB_DNN_TENSOR_TYPE_U8,
  HB_DNN_TENSOR_TYPE_F16,
  HB_DNN_TENSOR_TYPE_S16,
  HB_DNN_TENSOR_TYPE_U16,
  HB_DNN_TENSOR_TYPE_F32,
  HB_DNN_TENSOR_TYPE_S32,
  HB_DNN_TENSOR_TYPE_U32,
  HB_DNN_TENSOR_TYPE_F64,
  HB_DNN_TENSOR_TYPE_S64,
  HB_DNN_TENSOR_TYPE_U64,
  HB_DNN_TENSOR_TYPE_MAX
} hbDNNDataType;

typedef struct {
  int32_t dimensionSize[HB_DNN_TENSOR_MAX_DIMENSIONS];
  int32_t numDimensions;
} hbDNNTensorShape;

typedef struct {
  int32_t shiftLen;
  uint8_t* shiftData;
} hbDNNQuantiShift;

typedef struct {
  int32_t scaleLen;
  float* scaleData;
  int32_t zeroPointLen;
  int8_t* zeroPointData;
} hbDNNQuantiScale;

typedef enum { NONE, SHIFT, SCALE } hbDNNQuantiType;

/* Tensors are dense, so the two shapes are equal, and are never quantised. With a free dim, that
 * dim, the strides that depend on it and the byte size are -1. NV12 is described as (N,3,H,W) with
 * strides of 0, and takes N*H*W*3/2 bytes. */
typedef struct {
  hbDNNTensorShape validShape;
  hbDNNTensorShape alignedShape;
  int32_t tensorLayout;
  int32_t tensorType;
  hbDNNQuantiShift shift;
  hbDNNQuantiScale scale;
  hbDNNQuantiType quantiType;
  int32_t quantizeAxis;
  int32_t alignedByteSize;
  int32_t stride[HB_DNN_TENSOR_MAX_DIMENSIONS]; /* in bytes */
} hbDNNTensorProperties;

typedef struct {
  hbSysMem sysMem[4]; /* the first is used, and the second for NV12_SEPARATE's U and V */
  hbDNNTensorProperties properties;
} hbDNNTensor;

typedef enum { HB_BPU_CORE_ANY = 0, HB_BPU_CORE_0 = 1, HB_BPU_CORE_1 = 2 } hbBPUCore;
typedef enum { HB_DSP_CORE_ANY = 0, HB_DSP_CORE_0 = 1, HB_DSP_CORE_1 = 2 } hbDSPCore;

typedef enum {
  HB_DNN_PRIORITY_LOWEST = 0,
  HB_DNN_PRIORITY_HIGHEST = 255,
  HB_DNN_PRIORITY_PREEMP = HB_DNN_PRIORITY_HIGHEST
} hbDNNTaskPriority;

/* None of it has an effect. */
typedef struct {
  int32_t bpuCoreId;
  int32_t dspCoreId;
  int32_t priority;
  int32_t more;
  int64_t customId;
  int32_t reserved1;
  int32_t reserved2;
} hbDNNInferCtrlParam;

#define HB_DNN_INITIALIZE_INFER_CTRL_PARAM(param) \
  {                                               \
    (param)->bpuCoreId = HB_BPU_CORE_ANY;         \
    (param)->dspCoreId = HB_DSP_CORE_ANY;         \
    (param)->priority = HB_DNN_PRIORITY_LOWEST;   \
    (param)->more = 0;                            \
    (param)->customId = 0;                        \
    (param)->reserved1 = 0;                       \
    (param)->reserved2 = 0;                       \
  }

const char* hbDNNGetVersion(void);

/* A model's name is its file's, without folder and extension. From memory, which is copied, they
 * are "model_0", "model_1" and so on. */
int32_t hbDNNInitializeFromFiles(hbPackedDNNHandle_t* pack_handle, const char** paths,
                                 int32_t count);
int32_t hbDNNInitializeFromDDR(hbPackedDNNHandle_t* pack_handle, const void** data,
                               const int32_t* sizes, int32_t count);
/* Ends its models' handles and names too. */
int32_t hbDNNRelease(hbPackedDNNHandle_t pack_handle);

int32_t hbDNNGetModelNameList(const char*** names, int32_t* count, hbPackedDNNHandle_t pack_handle);
int32_t hbDNNGetModelHandle(hbDNNHandle_t* model, hbPackedDNNHandle_t pack_handle,
                            const char* name);

int32_t hbDNNGetInputCount(int32_t* count, hbDNNHandle_t model);
int32_t hbDNNGetOutputCount(int32_t* count, hbDNNHandle_t model);
int32_t hbDNNGetInputName(const char** name, hbDNNHandle_t model, int32_t index);
int32_t hbDNNGetOutputName(const char** name, hbDNNHandle_t model, int32_t index);
int32_t hbDNNGetInputTensorProperties(hbDNNTensorProperties* properties, hbDNNHandle_t model,
                                      int32_t index);
int32_t hbDNNGetOutputTensorProperties(hbDNNTensorProperties* properties, hbDNNHandle_t model,
                                       int32_t index);

/* Runs the model before it returns. `input` and `*output` are arrays with a tensor for each port,
 * in the caller's memory. An input's dims are its validShape; an output's properties are set. */
int32_t hbDNNInfer(hbDNNTaskHandle_t* task, hbDNNTensor** output, const hbDNNTensor* input,
                   hbDNNHandle_t model, hbDNNInferCtrlParam* control);
int32_t hbDNNWaitTaskDone(hbDNNTaskHandle_t task, int32_t timeout);
int32_t hbDNNReleaseTask(hbDNNTaskHandle_t task);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_DNN_HB_DNN_H_ */
