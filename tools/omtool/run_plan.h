// The plan that the runtime makes for a model's main graph, to look at.
#pragma once

#include <memory>
#include <vector>

#include "runtime/loaded_model.h"
#include "runtime/plan.h"

namespace openatc::omtool {

struct RunPlan {
  static Result<RunPlan> For(const LoadedModel& model, ArrayRef<Datum> inputs);

  const Schedule& schedule() const { return schedules.front(); }

  std::vector<Schedule> schedules;
  std::unique_ptr<Plan> plan;
};

}  // namespace openatc::omtool
