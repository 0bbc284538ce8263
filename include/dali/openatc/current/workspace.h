// The current generation's workspace: the whole batch, on either backend.
#pragma once

#include <type_traits>

#include "dali/openatc/batch_workspace.h"
#include "dali/pipeline/util/thread_pool.h"

namespace dali::current {

class SampleWorkspace;
template <typename Backend>
class Operator;

struct OutputDesc {
  TensorListShape<> shape;
  DALIDataType type = DALI_NO_TYPE;
};

class Workspace : public ArgumentWorkspace {
 public:
  explicit Workspace(const openatc::OpContext& context) : context_(context), pool_(context) {}

  int NumInput() const { return is_gpu_ ? gpu_.NumInput() : cpu_.NumInput(); }
  int NumOutput() const { return is_gpu_ ? gpu_.NumOutput() : cpu_.NumOutput(); }
  template <typename Backend>
  bool InputIsType(int /*index*/) const {
    return is_gpu_ == std::is_same_v<Backend, GPUBackend>;
  }
  template <typename Backend>
  bool OutputIsType(int index) const {
    return InputIsType<Backend>(index);
  }

  template <typename Backend>
  const TensorList<Backend>& Input(int index) const {
    return is_gpu_ ? gpu_.InputRef<Backend>(index) : cpu_.InputRef<Backend>(index);
  }
  template <typename Backend>
  TensorList<Backend>& Output(int index) const {
    return is_gpu_ ? gpu_.OutputRef<Backend>(index) : cpu_.OutputRef<Backend>(index);
  }

#define OPENATC_DALI_GETTER(result, name, getter)                                             \
  result GetInput##name(int index) const {                                                    \
    return is_gpu_ ? Input<GPUBackend>(index).getter() : Input<CPUBackend>(index).getter();   \
  }                                                                                           \
  result GetOutput##name(int index) const {                                                   \
    return is_gpu_ ? Output<GPUBackend>(index).getter() : Output<CPUBackend>(index).getter(); \
  }
  OPENATC_DALI_GETTER(const TensorListShape<>&, Shape, shape)
  OPENATC_DALI_GETTER(DALIDataType, DataType, type)
  OPENATC_DALI_GETTER(TensorLayout, Layout, GetLayout)
  OPENATC_DALI_GETTER(int, BatchSize, num_samples)
  OPENATC_DALI_GETTER(int, Dim, sample_dim)
#undef OPENATC_DALI_GETTER
  int GetRequestedBatchSize(int output) const { return GetOutputBatchSize(output); }

  bool HasThreadPool() const { return true; }
  ThreadPool& GetThreadPool() const { return pool_; }

  bool has_stream() const { return is_gpu_; }
  // The model's stream. All work goes on it, and needs no waiting for.
  cudaStream_t stream() const {
    return static_cast<cudaStream_t>(openatc_context_stream(context_.handle()));
  }
  AccessOrder output_order() const { return is_gpu_ ? AccessOrder(stream()) : AccessOrder::host(); }

 private:
  template <typename Backend>
  friend struct detail::Binding;
  friend class SampleWorkspace;
  friend class Operator<CPUBackend>;

  template <typename Backend>
  using Ports = detail::BatchWorkspace<TensorList, Backend>;

  // Also drops the jobs that a failed run has left.
  template <typename Backend>
  void Attach(const openatc::OpContext& context, Backend) {
    context_ = context;
    pool_ = ThreadPool(context);
    is_gpu_ = std::is_same_v<Backend, GPUBackend>;
  }
  Ports<CPUBackend>& PortsOn(CPUBackend) { return cpu_; }
  Ports<GPUBackend>& PortsOn(GPUBackend) { return gpu_; }

  template <typename Backend>
  const Tensor<Backend>& Input(int index, int sample) const {
    return Input<Backend>(index).At(sample);
  }
  template <typename Backend>
  Tensor<Backend>& Output(int index, int sample) {
    return Output<Backend>(index).At(sample);
  }
  void AdoptOutputSamples() const {
    for (int i = 0; i < NumOutput(); ++i) Output<CPUBackend>(i).AdoptSamples();
  }

  openatc::OpContext context_;
  mutable ThreadPool pool_;
  bool is_gpu_ = false;
  Ports<CPUBackend> cpu_;
  Ports<GPUBackend> gpu_;
};

}  // namespace dali::current
