// Runs one graph in one session: its plans, its arena and its nodes' state.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/stack_room.h"
#include "base/status.h"
#include "graph/data/buffer_pool.h"
#include "runtime/device_streams.h"
#include "runtime/observer.h"
#include "runtime/plan.h"

namespace openatc {

struct RunSettings {
  RunObserver* observer = nullptr;
  // Scratch, and a tensor whose size the plan leaves open, get at least this much. So what grows
  // with each run keeps its buffer.
  size_t least_open_bytes = 0;
};

class GraphRunner {
 public:
  GraphRunner(const Schedule& schedule, ThreadPool& pool, KernelHost& host)
      : schedule_(schedule), pool_(pool), host_(host) {}

  // Makes the state of each node that has any.
  Status Open(DeviceStreams& streams);
  // Sets one result for each output. They stay valid.
  Status Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results, const RunSettings& settings);

 private:
  // Memory that is borrowed for a run. In between it is idle, and goes if memory runs out.
  struct Block {
    Status Reserve(size_t needed);  // growing loses the contents

    BufferPool pool;
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };

  Status MakeStates(DeviceStreams& streams);
  Status PlanAndRun(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results,
                    const RunSettings& settings);
  Result<Plan*> PlanFor(ArrayRef<Datum> inputs);
  Status BindArena(Plan& plan);
  Status RunSteps(Plan& plan, const RunSettings& settings);
  Status RunStep(const Plan& plan, Step& step, const RunSettings& settings, bool is_verbose);
  Status AllocateOutputs(const Plan& plan, Step& step, DeviceStream* stream,
                         size_t least_open_bytes);

  const Schedule& schedule_;
  ThreadPool& pool_;
  KernelHost& host_;
  size_t stack_bytes_ = kStackForKernels;
  std::vector<DeviceStream*> streams_;         // by node; null on the CPU
  std::vector<std::shared_ptr<void>> states_;  // by node
  std::vector<std::unique_ptr<Plan>> plans_;   // the last used first
  Block arena_;
  Block scratch_;
};

}  // namespace openatc
