// The classes that the older generation's operators derive from.
#pragma once

#include <vector>

#include "dali/pipeline/operator/op_spec.h"
#include "dali/pipeline/workspace/device_workspace.h"
#include "dali/pipeline/workspace/sample_workspace.h"

namespace dali {

struct OutputDesc {
  TensorListShape<> shape;
  TypeInfo type;
};

// The whole batch.
template <typename Backend>
using workspace_t = typename std::conditional<std::is_same<Backend, CPUBackend>::value,
                                              HostWorkspace, DeviceWorkspace>::type;
// One sample on the CPU, and the whole batch on a GPU.
template <typename Backend>
using Workspace = typename std::conditional<std::is_same<Backend, CPUBackend>::value,
                                            SampleWorkspace, DeviceWorkspace>::type;

class OperatorBase {
 public:
  explicit OperatorBase(const OpSpec& spec)
      : spec_(spec),
        num_threads_(spec.GetArgument<int>("num_threads")),
        batch_size_(spec.GetArgument<int>("batch_size")),
        max_batch_size_(batch_size_) {}
  virtual ~OperatorBase() = default;

  // Whether SetupImpl describes the outputs. If so, the compiler calls it too.
  virtual bool CanInferOutputs() const { return false; }
  virtual std::string name() const { return spec_.name(); }
  virtual int GetNumThreads() const { return num_threads_; }

 protected:
  const OpSpec spec_;
  int num_threads_;
  int batch_size_;
  int max_batch_size_;
};

template <typename Backend>
class Operator;

template <>
class Operator<CPUBackend> : public OperatorBase {
 public:
  explicit Operator(const OpSpec& spec) : OperatorBase(spec) {}

  // Before each run. True if it has described the outputs, which are then made for it.
  virtual bool SetupImpl(std::vector<OutputDesc>& output_desc, const HostWorkspace& ws) = 0;

  // An operator overrides one of the two.
  virtual void RunImpl(SampleWorkspace& /*ws*/) { detail::Fail(name(), " overrides no RunImpl"); }
  virtual void RunImpl(HostWorkspace& ws) {
    ws.GetThreadPool().ForEach(static_cast<size_t>(batch_size_), [&](size_t sample, int thread) {
      SampleWorkspace one(ws, static_cast<int>(sample), thread);
      SetupSharedSampleParams(one);
      RunImpl(one);
    });
  }
  virtual void SetupSharedSampleParams(SampleWorkspace& /*ws*/) {}

  void Run(HostWorkspace& ws) {
    RunImpl(ws);
    ws.GetThreadPool().WaitForWork();
  }
};

template <>
class Operator<GPUBackend> : public OperatorBase {
 public:
  explicit Operator(const OpSpec& spec) : OperatorBase(spec) {}

  virtual bool SetupImpl(std::vector<OutputDesc>& output_desc, const DeviceWorkspace& ws) = 0;
  virtual void RunImpl(DeviceWorkspace& ws) = 0;
  virtual void SetupSharedSampleParams(DeviceWorkspace& /*ws*/) {}

  void Run(DeviceWorkspace& ws) {
    SetupSharedSampleParams(ws);
    RunImpl(ws);
  }
};

}  // namespace dali

#define USE_OPERATOR_MEMBERS()              \
  using ::dali::OperatorBase::spec_;        \
  using ::dali::OperatorBase::num_threads_; \
  using ::dali::OperatorBase::batch_size_;  \
  using ::dali::OperatorBase::max_batch_size_
