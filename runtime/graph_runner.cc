#include "runtime/graph_runner.h"

#include <algorithm>
#include <utility>

#include "register/evaluate.h"

namespace openatc {
namespace {

// Planning again costs far less than a run, so a few plans are enough and memory stays flat.
constexpr size_t kMaxPlans = 16;

Status CheckKinds(const Graph& graph, ArrayRef<Datum> inputs) {
  if (inputs.size() != graph.inputs().size()) {
    return Invalid("the graph takes {} inputs, and got {}", graph.inputs().size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = graph.inputs()[i]->type;
    if (inputs[i].HasKindOf(type)) continue;
    return Invalid("input {} should be {}, and is {}", i, type, inputs[i].TypeText())
        .Fix("check the types that the model passes to this subgraph");
  }
  return OkStatus();
}

}  // namespace

Status GraphRunner::Block::Reserve(size_t needed) {
  if (memory != nullptr && needed <= bytes) return OkStatus();
  memory = nullptr;
  ASSIGN_OR_RETURN(memory, AllocateBytes(needed));
  bytes = needed;
  return OkStatus();
}

Status GraphRunner::Open() {
  for (const ScheduledNode& scheduled : schedule_.nodes) {
    std::shared_ptr<void>& state = states_.emplace_back();
    if (!scheduled.def->make_state) continue;
    const Result<std::shared_ptr<void>> made = scheduled.def->make_state(*scheduled.node);
    if (!made.ok()) return made.status().At(scheduled.node->Describe());
    state = *made;
  }
  return OkStatus();
}

Status GraphRunner::Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results,
                        RunObserver* observer) {
  RETURN_IF_ERROR(CheckKinds(*schedule_.graph, inputs));
  ASSIGN_OR_RETURN(Plan * plan, PlanFor(inputs));
  RETURN_IF_ERROR(BindArena(*plan));
  std::copy(inputs.begin(), inputs.end(), plan->values.begin());
  if (const Status status = RunSteps(*plan, observer); !status.ok()) {
    plans_.erase(plans_.begin());  // with the values that the failed run left in it
    return status;
  }

  for (size_t i = 0; i < results.size(); ++i) {
    ASSIGN_OR_RETURN(results[i], plan->values[schedule_.outputs[i]].Retained());
  }
  for (const int slot : schedule_.outputs) {
    if (!plan->known[slot].defined()) plan->values[slot] = Datum();
  }
  std::fill_n(plan->values.begin(), inputs.size(), Datum());
  return OkStatus();
}

Result<Plan*> GraphRunner::PlanFor(ArrayRef<Datum> inputs) {
  auto found =
      llvm::find_if(plans_, [&](const auto& plan) { return PlanFits(*plan, schedule_, inputs); });
  if (found == plans_.end()) {
    if (plans_.size() == kMaxPlans) plans_.pop_back();
    ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, MakePlan(schedule_, inputs, pool_.size()));
    found = plans_.insert(plans_.end(), std::move(plan));
  }
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front().get();
}

Status GraphRunner::BindArena(Plan& plan) {
  RETURN_IF_ERROR(arena_.Reserve(plan.arena_bytes));
  if (plan.bound_arena == arena_.memory.get()) return OkStatus();
  plan.bound_arena = arena_.memory.get();
  for (const auto& [slot, offset] : plan.placements) {
    plan.values[slot].tensor().Rebind(static_cast<const std::byte*>(plan.bound_arena) + offset);
  }
  return OkStatus();
}

Status GraphRunner::RunSteps(Plan& plan, RunObserver* observer) {
  for (Step& step : plan.steps) {
    if (const Status status = RunStep(plan, step, observer); !status.ok()) {
      return status.At(step.scheduled->node->Describe());
    }
    for (Datum* value : step.released) *value = Datum();
  }
  return OkStatus();
}

Status GraphRunner::RunStep(const Plan& plan, Step& step, RunObserver* observer) {
  const ScheduledNode& scheduled = *step.scheduled;
  if (step.is_dynamic) RETURN_IF_ERROR(PrepareDynamicStep(plan, step, pool_.size()));
  if (scheduled.def->is_view) {
    ASSIGN_OR_RETURN(*step.outputs[0], ViewAs(*step.inputs[0], step.output_types[0]));
    return OkStatus();
  }
  for (const int i : step.pooled_outputs) {
    const Type& type = step.output_types[i];
    ASSIGN_OR_RETURN(*step.outputs[i], host_.Allocate(type.dtype, type.shape.ToDims()));
  }
  if (step.kernel == nullptr) return OkStatus();

  RETURN_IF_ERROR(scratch_.Reserve(step.scratch_bytes));
  RunContext context({scheduled.node, step.inputs, step.outputs, step.output_types,
                      scratch_.memory.get(), states_[&scheduled - schedule_.nodes.data()].get(),
                      &pool_, &host_});
  if (observer != nullptr) observer->BeforeNode(*scheduled.node);
  RETURN_IF_ERROR(step.kernel->Run(context));
  RETURN_IF_ERROR(FinishOutputs(step.outputs, step.output_types));
  if (observer != nullptr) {
    observer->AfterNode(*scheduled.node, step.inputs, step.outputs, step.multiply_adds);
  }
  return OkStatus();
}

}  // namespace openatc
