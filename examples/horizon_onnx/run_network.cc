// Runs a model of float tensors. It reads the inputs' elements from standard input, and prints a
// line for each output.
#include <cstdlib>
#include <iostream>
#include <vector>

#include "dnn/hb_dnn.h"
#include "layers.h"

namespace {

// The library has said why.
void Check(int32_t status) {
  if (status != 0) std::exit(1);
}

using Count = int32_t (*)(int32_t*, hbDNNHandle_t);
using Describe = int32_t (*)(hbDNNTensorProperties*, hbDNNHandle_t, int32_t);

std::vector<hbDNNTensor> Allocate(hbDNNHandle_t model, Count count_ports, Describe describe) {
  int32_t count = 0;
  Check(count_ports(&count, model));
  std::vector<hbDNNTensor> tensors(count);
  for (int32_t i = 0; i < count; ++i) {
    Check(describe(&tensors[i].properties, model, i));
    Check(hbSysAllocCachedMem(&tensors[i].sysMem[0], tensors[i].properties.alignedByteSize));
  }
  return tensors;
}

size_t Size(const hbDNNTensor& tensor) { return tensor.properties.alignedByteSize / sizeof(float); }
float* Data(const hbDNNTensor& tensor) { return static_cast<float*>(tensor.sysMem[0].virAddr); }

}  // namespace

int main(int argc, const char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_network MODEL.om < NUMBERS\n";
    return 2;
  }
  Check(hbDNNRegisterLayerCreator("Blend", CreateBlend));
  Check(hbDNNRegisterLayerCreator("SplitSign", CreateSplitSign));

  hbPackedDNNHandle_t models = nullptr;
  Check(hbDNNInitializeFromFiles(&models, argv + 1, 1));
  const char** names = nullptr;
  int32_t num_models = 0;
  Check(hbDNNGetModelNameList(&names, &num_models, models));
  hbDNNHandle_t model = nullptr;
  Check(hbDNNGetModelHandle(&model, models, names[0]));

  auto inputs = Allocate(model, hbDNNGetInputCount, hbDNNGetInputTensorProperties);
  auto outputs = Allocate(model, hbDNNGetOutputCount, hbDNNGetOutputTensorProperties);
  for (hbDNNTensor& input : inputs) {
    for (size_t i = 0; i < Size(input); ++i) std::cin >> Data(input)[i];
    Check(hbSysFlushMem(&input.sysMem[0], HB_SYS_MEM_CACHE_CLEAN));
  }
  if (!std::cin) {
    std::cerr << "standard input has too few numbers for the model's inputs\n";
    return 1;
  }

  hbDNNTaskHandle_t task = nullptr;
  hbDNNTensor* first_output = outputs.data();
  hbDNNInferCtrlParam control;
  HB_DNN_INITIALIZE_INFER_CTRL_PARAM(&control);
  Check(hbDNNInfer(&task, &first_output, inputs.data(), model, &control));
  Check(hbDNNWaitTaskDone(task, 0));
  Check(hbDNNReleaseTask(task));

  std::cout.precision(9);
  for (hbDNNTensor& output : outputs) {
    for (size_t i = 0; i < Size(output); ++i) std::cout << Data(output)[i] << ' ';
    std::cout << '\n';
    Check(hbSysFreeMem(&output.sysMem[0]));
  }
  for (hbDNNTensor& input : inputs) Check(hbSysFreeMem(&input.sysMem[0]));
  Check(hbDNNRelease(models));
}
