#pragma once

#include "dali/pipeline/util/thread_pool.h"
#include "dali/pipeline/workspace/workspace.h"

namespace dali {

// The whole batch of a CPU operator.
class HostWorkspace : public detail::BatchWorkspace<TensorVector, CPUBackend> {
 public:
  explicit HostWorkspace(const openatc::OpContext& context) : pool_(context) {}

  template <typename Backend>
  const Tensor<Backend>& Input(int index, int sample) const {
    return InputRef<Backend>(index)[static_cast<size_t>(sample)];
  }
  template <typename Backend>
  Tensor<Backend>& Output(int index, int sample) {
    return OutputRef<Backend>(index)[static_cast<size_t>(sample)];
  }
  int NumInputAtIdx(int index) const {
    return static_cast<int>(InputRef<CPUBackend>(index).size());
  }
  int NumOutputAtIdx(int index) const {
    return static_cast<int>(OutputRef<CPUBackend>(index).size());
  }

  ThreadPool& GetThreadPool() const { return pool_; }
  bool has_stream() const { return false; }
  cudaStream_t stream() const { return nullptr; }

 private:
  friend struct detail::Binding<CPUBackend>;

  // Also drops the jobs that a failed run has left.
  void Attach(const openatc::OpContext& context, CPUBackend) { pool_ = ThreadPool(context); }

  mutable ThreadPool pool_;
};

}  // namespace dali
