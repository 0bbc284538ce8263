/* Runs the 6x4 NV12 frame on standard input in each form that a tensor may have, and writes the
 * results to standard output. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "dnn/hb_dnn_ext.h"

static hbDNNHandle_t model;

static int32_t Run(const hbDNNTensor* input) {
  float result[3 * 4 * 6];
  hbDNNTensor output = {{{0, result, sizeof result}}};
  hbDNNTensor* outputs = &output;
  hbDNNTaskHandle_t task = NULL;
  const int32_t status = hbDNNInfer(&task, &outputs, input, model, NULL);
  if (status != 0) return status;
  fwrite(result, sizeof result, 1, stdout);
  return hbDNNReleaseTask(task);
}

int main(int argc, const char** argv) {
  uint8_t frame[6][6];
  uint8_t padded[6][16];
  hbPackedDNNHandle_t pack;
  assert(argc == 2 && fread(frame, sizeof frame, 1, stdin) == 1);
  assert(hbDNNInitializeFromFiles(&pack, argv + 1, 1) == 0);
  assert(hbDNNGetModelHandle(&model, pack, "model") == 0);

  hbDNNTensor input = {{{0, frame, sizeof frame}}};
  hbDNNTensorProperties* properties = &input.properties;
  const hbDNNTensorShape image = {{1, 3, 4, 6}, 4};
  assert(hbDNNGetInputTensorProperties(properties, model, 0) == 0);
  assert(properties->tensorType == HB_DNN_IMG_TYPE_NV12);
  assert(properties->tensorLayout == HB_DNN_LAYOUT_NCHW && properties->alignedByteSize == 36);
  assert(memcmp(&properties->validShape, &image, sizeof image) == 0);
  assert(Run(&input) == 0);

  hbDNNTensor bytes = input;
  bytes.properties.tensorType = HB_DNN_TENSOR_TYPE_U8;
  bytes.properties.validShape = bytes.properties.alignedShape = (hbDNNTensorShape){{1, 6, 6, 1}, 4};
  assert(Run(&bytes) == 0);

  properties->alignedShape.dimensionSize[3] = 16;
  assert(Run(&input) == HB_DNN_INVALID_ARGUMENT);
  for (int y = 0; y < 6; ++y) memcpy(padded[y], frame[y], 6);
  input.sysMem[0] = (hbSysMem){0, padded, sizeof padded};
  assert(Run(&input) == 0);

  properties->tensorType = HB_DNN_IMG_TYPE_NV12_SEPARATE;
  assert(Run(&input) == HB_DNN_INVALID_ARGUMENT);
  input.sysMem[0].memSize = 4 * 16;
  input.sysMem[1] = (hbSysMem){0, padded[4], 2 * 16};
  assert(Run(&input) == 0);

  properties->tensorType = HB_DNN_IMG_TYPE_BGR;
  assert(Run(&input) == HB_DNN_INVALID_ARGUMENT);
  return hbDNNRelease(pack);
}
