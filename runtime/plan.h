// How a graph runs on inputs of particular shapes: what is computed ahead, which kernels remain,
// and where each value lives.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/status.h"
#include "graph/data/datum.h"
#include "register/definition/kernel.h"
#include "runtime/observer.h"
#include "runtime/schedule.h"

namespace openatc {

struct Step {
  const ScheduledNode* scheduled;
  // Its kernel depends on shapes or contents that only the run brings.
  bool is_dynamic = false;
  std::unique_ptr<Kernel> kernel;  // null if there is nothing to run
  size_t scratch_bytes = 0;
  Work work;
  SmallVector<Type, 1> output_types;
  SmallVector<const Datum*, 4> inputs;
  SmallVector<Datum*, 1> outputs;
  SmallVector<int, 1> pooled_outputs;  // to allocate before each run, by output index
  SmallVector<Datum*, 2> released;     // values outside the arena that are read last here

  // For a dynamic step: what `kernel` was prepared for.
  bool is_prepared = false;
  std::vector<Type> input_types;
  std::vector<std::pair<int, Tensor>> consulted;
};

struct Plan {
  struct Placement {
    int slot;
    size_t offset;
  };

  std::vector<Type> types;  // by slot, like the next two
  // Constants, and what follows from the input shapes alone. Undefined for other values.
  std::vector<Tensor> known;
  std::vector<Datum> values;
  std::vector<Step> steps;
  std::vector<Placement> placements;
  size_t arena_bytes = 0;
  const void* bound_arena = nullptr;  // where the placed values point now
};

Result<std::unique_ptr<Plan>> MakePlan(const Schedule& schedule, ArrayRef<Datum> inputs,
                                       int threads);

// As far as they follow from the shapes of the inputs, whose contents are not read.
Result<std::vector<Shape>> PlanOutputShapes(const Schedule& schedule, ArrayRef<Datum> inputs);

// Whether MakePlan would give this plan again.
bool PlanFits(const Plan& plan, const Schedule& schedule, ArrayRef<Datum> inputs);

// Makes a dynamic step ready for the values that its inputs have now. `stream` is that of its node.
Status PrepareDynamicStep(const Plan& plan, Step& step, int threads, DeviceStream* stream);

}  // namespace openatc
