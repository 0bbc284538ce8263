#include "acl/acl.h"

#include <stdio.h>

static aclmdlDataset* DatasetOf(float* values) {
  aclmdlDataset* dataset = aclmdlCreateDataset();
  aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(values, 3 * sizeof(float)));
  return dataset;
}

int main(int argc, char** argv) {
  float x[] = {1, 2, 3};
  float y[3];
  uint32_t model = 0;
  aclmdlIODims dims;
  aclmdlDesc* desc = aclmdlCreateDesc();
  if (argc != 2 || aclInit(NULL) || aclrtSetDevice(0) || aclmdlLoadFromFile(argv[1], &model) ||
      aclmdlGetDesc(desc, model) || aclmdlGetInputDims(desc, 0, &dims) ||
      aclmdlExecute(model, DatasetOf(x), DatasetOf(y))) {
    return 1;
  }
  printf("%s[%d] %g %g %g\n", dims.name, (int)dims.dims[0], y[0], y[1], y[2]);
  return aclmdlUnload(model) || aclFinalize();
}
