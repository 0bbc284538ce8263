// The schema, and the CPU's kernel.
#include "flip.h"

#include <cstring>

namespace example {

template <>
void FlipRows<dali::CPUBackend>::RunImpl(dali::Workspace& ws) {
  const auto& input = ws.Input<dali::CPUBackend>(0);
  auto& output = ws.Output<dali::CPUBackend>(0);
  for (int i = 0; i < input.num_samples(); ++i) {
    ws.GetThreadPool().AddWork([&, i](int /*thread*/) {
      const dali::TensorShape<>& shape = input.tensor_shape(i);
      const int64_t rows = shape[0];
      const size_t width = dali::volume(shape.begin() + 1, shape.end()) * input.type_info().size();
      const auto* from = static_cast<const char*>(input.raw_tensor(i));
      auto* to = static_cast<char*>(output.raw_mutable_tensor(i));
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(to + row * width, from + (rows - 1 - row) * width, width);
      }
    });
  }
  ws.GetThreadPool().RunAll();
}

}  // namespace example

DALI_REGISTER_OPERATOR(FlipRows, example::FlipRows<dali::CPUBackend>, dali::CPU);

DALI_SCHEMA(FlipRows).DocStr("Reverses the first axis of each sample.").NumInput(1).NumOutput(1);
