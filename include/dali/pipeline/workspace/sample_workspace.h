#pragma once

#include "dali/pipeline/workspace/workspace.h"

#if !OPENATC_DALI_IS_CURRENT
#include "dali/pipeline/workspace/host_workspace.h"
#endif

namespace OPENATC_DALI_NAMESPACE {

// One sample of a CPU operator's batch, on one thread.
class SampleWorkspace : public ArgumentWorkspace {
 public:
#if OPENATC_DALI_IS_CURRENT
  using Batch = Workspace;
#else
  using Batch = HostWorkspace;
#endif

  SampleWorkspace(Batch& batch, int sample, int thread)
      : batch_(&batch), sample_(sample), thread_(thread) {}

  int data_idx() const { return sample_; }
  int thread_idx() const { return thread_; }
  int NumInput() const { return batch_->NumInput(); }
  int NumOutput() const { return batch_->NumOutput(); }
  template <typename Backend>
  bool InputIsType(int index) const {
    return batch_->InputIsType<Backend>(index);
  }

  template <typename Backend>
  const Tensor<Backend>& Input(int index) const {
    return batch_->Input<Backend>(index, sample_);
  }
  template <typename Backend>
  Tensor<Backend>& Output(int index) {
    return batch_->Output<Backend>(index, sample_);
  }

  bool has_stream() const { return false; }
  cudaStream_t stream() const { return nullptr; }

 private:
  Batch* batch_;
  int sample_;
  int thread_;
};

}  // namespace OPENATC_DALI_NAMESPACE
