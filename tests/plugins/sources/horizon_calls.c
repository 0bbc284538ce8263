/* Runs negate.om, of float [N,3], through dnn/hb_dnn.h, rightly and wrongly. Then prints the
 * layout of the first input of each further model. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dnn/hb_dnn.h"

#define EXPECT(condition) ((condition) ? (void)0 : (printf("failed: %s\n", #condition), exit(1)))

static hbPackedDNNHandle_t LoadFromMemory(const char* path) {
  static char bytes[1 << 16];
  const void* data = bytes;
  FILE* file = fopen(path, "rb");
  const int32_t size = (int32_t)fread(bytes, 1, sizeof(bytes), file);
  const int32_t too_short = size / 2;
  hbPackedDNNHandle_t pack = NULL;
  fclose(file);
  EXPECT(hbDNNInitializeFromDDR(&pack, &data, &too_short, 1) == HB_DNN_INVALID_MODEL);
  EXPECT(hbDNNInitializeFromDDR(&pack, &data, &size, 1) == 0);
  memset(bytes, 0, sizeof(bytes));
  return pack;
}

static void Run(hbDNNHandle_t model) {
  const float numbers[6] = {1, 2, 3, 4, 5, 6};
  float results[6];
  hbDNNTensor input;
  hbDNNTensor output;
  hbDNNTensor* outputs = &output;
  hbDNNTaskHandle_t task = NULL;
  int32_t* dims = input.properties.validShape.dimensionSize;
  EXPECT(hbDNNGetInputTensorProperties(&input.properties, model, 1) == HB_DNN_INVALID_ARGUMENT);
  EXPECT(hbDNNGetInputTensorProperties(&input.properties, model, 0) == 0);
  EXPECT(dims[0] == -1 && dims[1] == 3 && input.properties.stride[0] == 12);
  EXPECT(hbSysAllocMem(input.sysMem, input.properties.alignedByteSize) == HB_SYS_INVALID_ARGUMENT);
  EXPECT(hbSysAllocMem(input.sysMem, 24) == 0 && hbSysAllocMem(output.sysMem, 12) == 0);
  EXPECT(hbSysWriteMem(input.sysMem, (const char*)numbers, 25) == HB_SYS_INVALID_ARGUMENT);
  EXPECT(hbSysWriteMem(input.sysMem, (const char*)numbers, 24) == 0);
  for (dims[0] = -1; dims[0] < 4; dims[0] += dims[0] < 0 ? 3 : 1) {
    EXPECT(hbDNNInfer(&task, &outputs, &input, model, NULL) == HB_DNN_INVALID_ARGUMENT);
  }
  EXPECT(hbSysFreeMem(output.sysMem) == 0);
  EXPECT(hbSysFreeMem(output.sysMem) != 0);
  EXPECT(hbSysAllocCachedMem(output.sysMem, 24) == 0);
  dims[0] = 2;
  input.properties.tensorType = HB_DNN_TENSOR_TYPE_S32;
  EXPECT(hbDNNInfer(&task, &outputs, &input, model, NULL) == HB_DNN_RUN_TASK_FAILED);
  input.properties.tensorType = HB_DNN_TENSOR_TYPE_F32;
  input.properties.alignedShape.dimensionSize[1] = 4;
  EXPECT(hbDNNInfer(&task, &outputs, &input, model, NULL) == HB_DNN_INVALID_ARGUMENT);
  input.properties.alignedShape.dimensionSize[1] = 3;
  EXPECT(hbDNNInfer(&task, &outputs, &input, model, NULL) == 0 && hbDNNWaitTaskDone(task, 0) == 0);
  EXPECT(hbSysReadMem((char*)results, output.sysMem, 24) == 0);
  EXPECT(results[0] == -1 && results[5] == -6 && output.properties.alignedByteSize == 24);
  dims[0] = 1;
  EXPECT(hbDNNInfer(&task, &outputs, &input, model, NULL) == 0);
  EXPECT(hbSysReadMem((char*)results, output.sysMem, 24) == 0);
  EXPECT(results[2] == -3 && results[3] == 0 && results[5] == 0);
  EXPECT(hbDNNReleaseTask(task) == 0);
  EXPECT(hbDNNReleaseTask(task) == HB_DNN_INVALID_TASK_HANDLE);
}

/* Many rounds, so that the allocator is sure to hand out an address again. */
static void RefuseStaleHandles(const char* path) {
  hbPackedDNNHandle_t stale_packs[16];
  hbDNNHandle_t stale_models[16];
  hbSysMem stale_blocks[16];
  for (int i = 0; i < 16; ++i) {
    int32_t count = 0;
    hbSysMem block;
    stale_packs[i] = LoadFromMemory(path);
    EXPECT(hbDNNGetModelHandle(&stale_models[i], stale_packs[i], "model_0") == 0);
    EXPECT(hbSysAllocMem(&block, 1 << 20) == 0);
    stale_blocks[i] = block;
    for (int old = 0; old < i; ++old) {
      EXPECT(hbDNNGetInputCount(&count, stale_models[old]) == HB_DNN_INVALID_DNN_HANDLE);
      EXPECT(hbDNNRelease(stale_packs[old]) == HB_DNN_INVALID_PACKED_DNN_HANDLE);
      EXPECT(hbSysFreeMem(&stale_blocks[old]) == HB_SYS_INVALID_ARGUMENT);
    }
    EXPECT(hbDNNRelease(stale_models[i]) == HB_DNN_INVALID_PACKED_DNN_HANDLE);
    EXPECT(hbDNNRelease(stale_packs[i]) == 0 && hbSysFreeMem(&block) == 0);
  }
}

static void PrintLayout(const char* path) {
  const hbPackedDNNHandle_t pack = LoadFromMemory(path);
  hbDNNHandle_t model = NULL;
  hbDNNTensorProperties properties;
  EXPECT(hbDNNGetModelHandle(&model, pack, "model_0") == 0);
  EXPECT(hbDNNGetInputTensorProperties(&properties, model, 0) == 0);
  if (properties.tensorLayout == HB_DNN_LAYOUT_NHWC) puts("NHWC");
  if (properties.tensorLayout == HB_DNN_LAYOUT_NCHW) puts("NCHW");
  EXPECT(hbDNNRelease(pack) == 0);
}

int main(int argc, const char** argv) {
  const char* absent = "absent.om";
  const char* name = NULL;
  hbPackedDNNHandle_t pack = NULL;
  hbDNNHandle_t model = NULL;
  EXPECT(argc >= 2 && hbDNNInitializeFromFiles(&pack, &absent, 1) == HB_DNN_CAN_NOT_OPEN_FILE);
  EXPECT(hbDNNInitializeFromFiles(&pack, argv + 1, 1) == 0);
  EXPECT(hbDNNGetModelHandle(&model, pack, "other") == HB_DNN_INVALID_ARGUMENT);
  EXPECT(hbDNNGetModelHandle(&model, pack, "negate") == 0);
  EXPECT(hbDNNGetOutputName(&name, model, 0) == 0 && strcmp(name, "y0") == 0);
  EXPECT(hbDNNRelease(pack) == 0);
  EXPECT(hbDNNRelease(pack) == HB_DNN_INVALID_PACKED_DNN_HANDLE);
  EXPECT(hbDNNGetInputName(&name, model, 0) == HB_DNN_INVALID_DNN_HANDLE);

  RefuseStaleHandles(argv[1]);

  pack = LoadFromMemory(argv[1]);
  EXPECT(hbDNNGetModelHandle(&model, pack, "model_0") == 0);
  Run(model);
  for (int i = 2; i < argc; ++i) PrintLayout(argv[i]);
  return hbDNNRelease(pack);
}
