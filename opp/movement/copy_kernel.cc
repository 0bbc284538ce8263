#include "opp/movement/copy_kernel.h"

#include <array>

namespace openatc {

void CopyKernel::AddCopy(DimsRef dims, const Window& from, const Window& to, int source,
                         int output) {
  if (Product(dims) == 0) return;
  steps_.push_back({source, output, {Dims(dims.begin(), dims.end()), from, to}});
}

void CopyKernel::ReadWindow(DimsRef dims, const Window& from) {
  AddCopy(dims, from, Window::Dense(dims));
}

Status CopyKernel::Run(RunContext& c) {
  alignas(16) static constexpr std::array<std::byte, 16> kZeroElement{};
  for (const Step& step : steps_) {
    Tensor& to = c.output(step.output);
    const std::byte* from = step.source == kZero ? kZeroElement.data() : to.raw();
    if (step.source >= 0) from = c.input(step.source).raw();
    step.copy.Run(from, to, c.pool());
  }
  return OkStatus();
}

void PassElements(InferContext& c, int output, FunctionRef<Window(DimsRef)> make_window) {
  const Shape& shape = c.output(output).shape;
  if (!TracksElements(c.dtype(0), shape)) return;
  const auto elements = c.elements(0);
  if (!elements) return;
  const Dims dims = shape.ToDims();
  const Window window = make_window(c.shape(0).ToDims());
  std::vector<Dim> picked(Product(dims));
  for (int64_t i = 0; i < Product(dims); ++i) picked[i] = (*elements)[window.Locate(dims, i)];
  c.SetElements(output, picked);
}

}  // namespace openatc
