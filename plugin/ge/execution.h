// What is behind gert::EagerOpExecutionContext: the memory of one run of a node.
#pragma once

#include <memory>
#include <vector>

#include "plugin/ge/call.h"
#include "plugin/guard.h"
#include "register/definition/kernel.h"
#include "register/nodes/device_stream.h"
#include "register/nodes/residence.h"

namespace openatc {

// Bound once for a set of shapes, and then used for many runs.
class Execution final : public GeCall {
 public:
  // Points the tensors at this run's memory.
  void Begin(RunContext& run);
  // Checks and hands over the outputs, unless Execute has failed, and frees the rest.
  Status Finish(const PluginCallback& callback, const Status& executed);

  Result<gert::Tensor*> MallocOutput(size_t index, const gert::Shape& shape, ge::DataType type,
                                     size_t min_bytes);
  Result<gert::Tensor*> ShareInput(size_t output, size_t input);
  Result<void*> MallocWorkspace(size_t bytes);
  ThreadPool& pool() const { return run_->pool(); }
  // Null on the CPU.
  DeviceStream* stream() const { return stream_; }

  Residence residence;

 private:
  struct Made {
    bool exists = false;
    // Null where the plugin writes straight into memory that the runtime has planned.
    std::shared_ptr<void> buffer;
    size_t capacity = 0;
    gert::Shape shape;
  };

  bool IsPlanned(int output) const { return run_->output_type(output).shape.is_static(); }
  Result<std::shared_ptr<void>> Allocate(size_t bytes);
  Status HandOver(int output);

  RunContext* run_ = nullptr;
  DeviceStream* stream_ = nullptr;
  std::vector<gert::Tensor> planned_outputs_;
  std::vector<Made> made_;
  std::vector<std::shared_ptr<void>> workspaces_;
};

}  // namespace openatc
