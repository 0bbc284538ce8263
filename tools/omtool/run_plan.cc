#include "tools/omtool/run_plan.h"

#include "runtime/input_check.h"

namespace openatc::omtool {

Result<RunPlan> RunPlan::For(const LoadedModel& model, ArrayRef<Datum> inputs) {
  RETURN_IF_ERROR(CheckInputs(model.program(), inputs));
  RunPlan result;
  ASSIGN_OR_RETURN(result.schedules, MakeSchedules(*model.program().graph));
  ASSIGN_OR_RETURN(result.plan, MakePlan(result.schedule(), inputs, model.threads()));
  return result;
}

}  // namespace openatc::omtool
