#pragma once

#include "dali/pipeline/workspace/workspace.h"
#include "openatc/kernel.h"

namespace dali {

// The whole batch of a GPU operator, in the device's memory.
class DeviceWorkspace : public detail::BatchWorkspace<TensorList, GPUBackend> {
 public:
  explicit DeviceWorkspace(const openatc::OpContext& context) : context_(context) {}

  template <typename Backend>
  const TensorList<Backend>& Input(int index) const {
    return InputRef<Backend>(index);
  }
  template <typename Backend>
  TensorList<Backend>& Output(int index) {
    return OutputRef<Backend>(index);
  }

  bool has_stream() const { return true; }
  // The model's stream. All work goes on it, and needs no waiting for.
  cudaStream_t stream() const {
    return static_cast<cudaStream_t>(openatc_context_stream(context_.handle()));
  }

 private:
  friend struct detail::Binding<GPUBackend>;

  void Attach(const openatc::OpContext& context, GPUBackend) { context_ = context; }

  openatc::OpContext context_;
};

}  // namespace dali
