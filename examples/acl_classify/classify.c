/* Prints the five best classes of an image: acl_classify MODEL.om IMAGE.ppm
 *
 * The image is a binary PPM of 256 x 256 pixels. A model that was compiled with aipp.cfg takes its
 * bytes as they are. For any other, this program crops and normalises them. */
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

enum { kSide = 256, kCrop = 224, kChannels = 3, kShown = 5 };

static uint8_t pixels[kSide][kSide][kChannels];
static float planes[kChannels][kCrop][kCrop];

static void Fail(const char* reason) {
  fprintf(stderr, "acl_classify: %s\n", reason);
  exit(EXIT_FAILURE);
}

/* The library has already logged the text of aclGetRecentErrMsg. */
static void Check(aclError error) {
  if (error != ACL_SUCCESS) Fail("an ACL call failed");
}

static void ReadImage(const char* path) {
  FILE* file = fopen(path, "rb");
  int width = 0, height = 0, brightest = 0;
  if (file == NULL) Fail("cannot open the image");
  if (fscanf(file, "P6 %5d %5d %5d%*c", &width, &height, &brightest) != 3 || width != kSide ||
      height != kSide || brightest != 255 || fread(pixels, sizeof pixels, 1, file) != 1) {
    Fail("the image is not a binary PPM of 256 x 256 pixels, with 8 bits a channel");
  }
  fclose(file);
}

static void CropAndNormalise(void) {
  static const float kMean[kChannels] = {123.675F, 116.28F, 103.53F};
  static const float kDeviation[kChannels] = {58.395F, 57.12F, 57.375F};
  const int margin = (kSide - kCrop) / 2;
  for (int c = 0; c < kChannels; ++c) {
    for (int y = 0; y < kCrop; ++y) {
      for (int x = 0; x < kCrop; ++x) {
        planes[c][y][x] = (pixels[margin + y][margin + x][c] - kMean[c]) / kDeviation[c];
      }
    }
  }
}

/* A dataset of one buffer, in new memory. */
static aclmdlDataset* NewDataset(size_t size) {
  aclmdlDataset* dataset = aclmdlCreateDataset();
  void* memory = NULL;
  Check(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
  Check(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(memory, size)));
  return dataset;
}

static void* MemoryOf(const aclmdlDataset* dataset) {
  return aclGetDataBufferAddr(aclmdlGetDatasetBuffer(dataset, 0));
}

static void FreeDataset(aclmdlDataset* dataset) {
  Check(aclrtFree(MemoryOf(dataset)));
  Check(aclDestroyDataBuffer(aclmdlGetDatasetBuffer(dataset, 0)));
  Check(aclmdlDestroyDataset(dataset));
}

static void PrintBest(const float* scores, size_t count) {
  for (size_t rank = 0; rank < kShown; ++rank) {
    for (size_t i = 0; i < count; ++i) {
      size_t better = 0;
      for (size_t j = 0; j < count; ++j) {
        better += scores[j] > scores[i] || (scores[j] == scores[i] && j < i);
      }
      if (better == rank) printf("class %zu: %.7g\n", i, scores[i]);
    }
  }
}

static void Classify(uint32_t model, const aclmdlDesc* desc) {
  const bool has_aipp = aclmdlGetInputDataType(desc, 0) == ACL_UINT8;
  const void* image = has_aipp ? (const void*)pixels : (const void*)planes;
  const size_t image_size = has_aipp ? sizeof pixels : sizeof planes;
  const size_t scores_size = aclmdlGetOutputSizeByIndex(desc, 0);
  if (aclmdlGetInputSizeByIndex(desc, 0) != image_size ||
      aclmdlGetOutputDataType(desc, 0) != ACL_FLOAT) {
    Fail("the model must give float scores, and have the --input_shape 1,3,224,224");
  }
  if (!has_aipp) CropAndNormalise();

  aclmdlDataset* inputs = NewDataset(image_size);
  aclmdlDataset* outputs = NewDataset(scores_size);
  void* scores = NULL;
  Check(aclrtMallocHost(&scores, scores_size));
  Check(aclrtMemcpy(MemoryOf(inputs), image_size, image, image_size, ACL_MEMCPY_HOST_TO_DEVICE));
  Check(aclmdlExecute(model, inputs, outputs));
  Check(
      aclrtMemcpy(scores, scores_size, MemoryOf(outputs), scores_size, ACL_MEMCPY_DEVICE_TO_HOST));
  PrintBest(scores, scores_size / sizeof(float));
  Check(aclrtFreeHost(scores));
  FreeDataset(outputs);
  FreeDataset(inputs);
}

int main(int argc, char** argv) {
  if (argc != 3) Fail("usage: acl_classify MODEL.om IMAGE.ppm");
  ReadImage(argv[2]);

  uint32_t model = 0;
  Check(aclInit(NULL));
  Check(aclrtSetDevice(0));
  Check(aclmdlLoadFromFile(argv[1], &model));
  aclmdlDesc* desc = aclmdlCreateDesc();
  Check(aclmdlGetDesc(desc, model));
  Classify(model, desc);
  Check(aclmdlDestroyDesc(desc));
  Check(aclmdlUnload(model));
  Check(aclrtResetDevice(0));
  Check(aclFinalize());
  return EXIT_SUCCESS;
}
