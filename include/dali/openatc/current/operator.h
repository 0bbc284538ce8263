// The classes that the current generation's operators derive from.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "dali/pipeline/operator/op_spec.h"
#include "dali/pipeline/workspace/sample_workspace.h"

namespace dali::current {

template <typename Backend>
using workspace_t = Workspace;
template <typename Backend>
using legacy_workspace_t =
    std::conditional_t<std::is_same_v<Backend, CPUBackend>, SampleWorkspace, Workspace>;

class OperatorBase {
 public:
  explicit OperatorBase(const OpSpec& spec)
      : spec_(spec),
        num_threads_(spec.GetArgument<int>("num_threads")),
        max_batch_size_(spec.GetArgument<int>("max_batch_size")) {}
  virtual ~OperatorBase() = default;

  // Before each run, and in the compiler. True if it has described the outputs, which are then made
  // for it.
  virtual bool SetupImpl(std::vector<OutputDesc>& output_desc, const Workspace& ws) = 0;
  virtual void RunImpl(Workspace& ws) = 0;

  // Early versions of this generation have it. If it is false, the compiler skips SetupImpl.
  virtual bool CanInferOutputs() const { return true; }
  // Outputs that are not are gathered, whatever this says.
  virtual bool HasContiguousOutputs() const { return true; }

  const OpSpec& GetSpec() const { return spec_; }

  void Run(Workspace& ws) {
    RunImpl(ws);
    ws.GetThreadPool().WaitForWork();
  }

 protected:
  template <typename T>
  void GetPerSampleArgument(std::vector<T>& result, const std::string& name,
                            const ArgumentWorkspace& ws, int samples) const {
    dali::GetPerSampleArgument(result, name, spec_, ws, samples);
  }

  const OpSpec spec_;
  int num_threads_;
  int max_batch_size_;
};

template <typename Backend>
class Operator : public OperatorBase {
 public:
  using OperatorBase::OperatorBase;
};

template <>
class Operator<CPUBackend> : public OperatorBase {
 public:
  using OperatorBase::OperatorBase;

  // An operator overrides one of the two.
  virtual void RunImpl(SampleWorkspace& /*ws*/) {
    detail::Fail(spec_.name(), " overrides no RunImpl");
  }
  void RunImpl(Workspace& ws) override {
    ws.GetThreadPool().ForEach(static_cast<size_t>(max_batch_size_),
                               [&](size_t sample, int thread) {
                                 SampleWorkspace one(ws, static_cast<int>(sample), thread);
                                 RunImpl(one);
                               });
    ws.AdoptOutputSamples();
  }
};

}  // namespace dali::current

#define USE_OPERATOR_MEMBERS()              \
  using ::dali::OperatorBase::spec_;        \
  using ::dali::OperatorBase::num_threads_; \
  using ::dali::OperatorBase::max_batch_size_
