// The schema, and the CPU's kernel.
#include "normalize.h"

namespace example {

// Called for each image, from several threads.
template <>
void NormalizeImage<dali::CPUBackend>::RunImpl(dali::SampleWorkspace& ws) {
  const auto& image = ws.Input<dali::CPUBackend>(0);
  float* out = ws.Output<dali::CPUBackend>(0).mutable_data<float>();
  const int64_t height = image.dim(0), width = image.dim(1), channels = image.dim(2);
  const auto normalize = [&](const auto* pixels) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t y = 0; y < height; ++y) {
        for (int64_t x = 0; x < width; ++x) {
          const int64_t pixel = y * width + (mirror_ ? width - 1 - x : x);
          *out++ = (pixels[pixel * channels + c] - mean_[c]) / deviation_[c];
        }
      }
    }
  };
  TYPE_SWITCH(image.type().id(), dali::type2id, T, (uint8_t, float), (normalize(image.data<T>());),
              (DALI_FAIL("SetupImpl admits no other type");))
}

}  // namespace example

DALI_REGISTER_OPERATOR(NormalizeImage, example::NormalizeImage<dali::CPUBackend>, dali::CPU);

DALI_SCHEMA(NormalizeImage)
    .DocStr("Turns HWC images into CHW planes of (pixel - mean) / std.")
    .NumInput(1)
    .InputLayout("HWC")
    .NumOutput(1)
    .OutputDType(0, dali::DALI_FLOAT)
    .OutputNDim(0, 3)
    .AddArg("mean", "One value, or one for each channel.", dali::DALI_FLOAT_VEC)
    .AddOptionalArg("std", "The same, and positive.", std::vector<float>{1})
    .AddOptionalArg("mirror", "Swaps left and right.", false);
