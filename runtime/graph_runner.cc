#include "runtime/graph_runner.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/cancellation.h"
#include "base/log.h"
#include "register/nodes/evaluate.h"
#include "runtime/arena_access.h"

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

Status RunKernel(const Step& step, RunContext& context) {
  DeviceStream* const stream = context.stream();
  if (stream == nullptr) return step.kernel->Run(context);
  const StreamScope scope(stream);
  if (IsDeviceCopy(context.node())) return step.kernel->Run(context);
  stream->NoteWorkOf(context.node());
  Status status = step.kernel->Run(context);
  // Again, since the kernel may itself have waited and then queued more.
  stream->NoteWorkOf(context.node());
  return status;
}

Status ShowValues(const Step& step, DeviceStream* stream, RunObserver& observer) {
  const ScheduledNode& scheduled = *step.scheduled;
  SmallVector<const Datum*, 4> inputs = step.inputs;
  SmallVector<Datum*, 1> outputs = step.outputs;
  std::vector<Datum> copies;
  if (stream != nullptr && observer.ReadsValues()) {
    copies.reserve(inputs.size() + outputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || !scheduled.residence.IsInputOnDevice(i)) continue;
      ASSIGN_OR_RETURN(copies.emplace_back(), stream->Download(inputs[i]->tensor()));
      inputs[i] = &copies.back();
    }
    for (int i = 0; i < outputs.size(); ++i) {
      if (!scheduled.residence.IsOutputOnDevice(i)) continue;
      ASSIGN_OR_RETURN(copies.emplace_back(), stream->Download(outputs[i]->tensor()));
      outputs[i] = &copies.back();
    }
  }
  observer.AfterNode(*scheduled.node, inputs, outputs, step.work);
  return observer.Verdict();
}

// Waits for the device after the node, so that its time and its faults are its own.
Status RunWatched(const Step& step, RunContext& context, RunObserver* observer, bool is_verbose) {
  DeviceStream* const stream = context.stream();
  const Node& node = context.node();
  if (observer != nullptr) observer->BeforeNode(node);
  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(RunKernel(step, context));
  if (stream != nullptr) RETURN_IF_ERROR(stream->Wait());
  RETURN_IF_ERROR(FinishOutputs(step.outputs, step.output_types));
  if (is_verbose) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    LogLine(fmt::format("execute {} on {} in {:.3f} ms: {}", node.op(), DeviceOf(node),
                        time.count(), node.Describe()));
  }
  return observer == nullptr ? OkStatus() : ShowValues(step, stream, *observer);
}

}  // namespace

Status GraphRunner::Block::Reserve(size_t needed) {
  if (memory != nullptr && needed <= bytes) return OkStatus();
  memory = nullptr;
  ASSIGN_OR_RETURN(memory, pool.BorrowSole(needed));
  bytes = needed;
  return OkStatus();
}

Status GraphRunner::Open(DeviceStreams& streams) {
  const auto is_plain = [](const ScheduledNode& scheduled) {
    return scheduled.node->set() == OpSet::kBuiltin && scheduled.node->subgraphs.empty();
  };
  if (!llvm::all_of(schedule_.nodes, is_plain)) stack_bytes_ = kStackForAnything;
  return WithStackRoom(stack_bytes_, [&] { return MakeStates(streams); });
}

Status GraphRunner::MakeStates(DeviceStreams& streams) {
  for (const ScheduledNode& scheduled : schedule_.nodes) {
    ASSIGN_OR_RETURN(streams_.emplace_back(), streams.On(scheduled.device));
    std::shared_ptr<void>& state = states_.emplace_back();
    if (scheduled.kernel == nullptr || !scheduled.kernel->make_state) continue;
    const StreamScope scope(streams_.back());
    const Result<std::shared_ptr<void>> made =
        scheduled.kernel->make_state(*scheduled.node, streams_.back());
    if (!made.ok()) return made.status().At(scheduled.node->Describe());
    state = streams_.back() == nullptr ? *made : streams_.back()->Adopt(*made);
  }
  return OkStatus();
}

Status GraphRunner::Run(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results,
                        const RunSettings& settings) {
  return WithStackRoom(stack_bytes_, [&] { return PlanAndRun(inputs, results, settings); });
}

Status GraphRunner::PlanAndRun(ArrayRef<Datum> inputs, MutableArrayRef<Datum> results,
                               const RunSettings& settings) {
  RETURN_IF_ERROR(CheckKinds(*schedule_.graph, inputs));
  ASSIGN_OR_RETURN(Plan * plan, PlanFor(inputs));
  const auto give_back = llvm::make_scope_exit([&] { arena_.memory = scratch_.memory = nullptr; });
  RETURN_IF_ERROR(BindArena(*plan));
  std::copy(inputs.begin(), inputs.end(), plan->values.begin());
  if (const Status status = RunSteps(*plan, settings); !status.ok()) {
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
  UseOnlyFirst(0, arena_.memory.get());  // each step opens its own part
  if (plan.bound_arena == arena_.memory.get()) return OkStatus();
  plan.bound_arena = arena_.memory.get();
  for (const auto& [slot, offset] : plan.placements) {
    plan.values[slot].tensor().Rebind(static_cast<const std::byte*>(plan.bound_arena) + offset);
  }
  return OkStatus();
}

Status GraphRunner::RunSteps(Plan& plan, const RunSettings& settings) {
  const bool is_verbose = IsVerbose();
  const CancelScope* const cancel = CancelScope::Current();
  // The body of a loop may have no step at all.
  if (plan.steps.empty()) return CheckCancellation(cancel);
  for (Step& step : plan.steps) {
    RETURN_IF_ERROR(CheckCancellation(cancel));
    if (const Status status = RunStep(plan, step, settings, is_verbose); !status.ok()) {
      return status.At(step.scheduled->node->Describe());
    }
    for (Datum* value : step.released) *value = Datum();
  }
  return OkStatus();
}

Status GraphRunner::RunStep(const Plan& plan, Step& step, const RunSettings& settings,
                            bool is_verbose) {
  const ScheduledNode& scheduled = *step.scheduled;
  const size_t position = &scheduled - schedule_.nodes.data();
  DeviceStream* stream = streams_[position];
  const ArenaAccess access(arena_.memory.get(), step);
  if (step.is_dynamic) RETURN_IF_ERROR(PrepareDynamicStep(plan, step, pool_.size(), stream));
  if (scheduled.def->is_view) {
    ASSIGN_OR_RETURN(*step.outputs[0], ViewAs(*step.inputs[0], step.output_types[0]));
    return OkStatus();
  }
  RETURN_IF_ERROR(AllocateOutputs(plan, step, stream, settings.least_open_bytes));
  if (step.kernel == nullptr) return OkStatus();
  ClearPluginOutputs(*scheduled.node, step.inputs, step.outputs, scheduled.residence);

  RETURN_IF_ERROR(scratch_.Reserve(std::max(step.scratch_bytes, settings.least_open_bytes)));
  UseOnlyFirst(step.scratch_bytes, scratch_.memory.get());
  RunContext context({scheduled.node, step.inputs, step.outputs, step.output_types,
                      scratch_.memory.get(), states_[position].get(), &pool_, &host_, stream});
  RunObserver* const observer = settings.observer;
  if (observer != nullptr || is_verbose) return RunWatched(step, context, observer, is_verbose);
  RETURN_IF_ERROR(RunKernel(step, context));
  return FinishOutputs(step.outputs, step.output_types);
}

Status GraphRunner::AllocateOutputs(const Plan& plan, Step& step, DeviceStream* stream,
                                    size_t least_open_bytes) {
  const ScheduledNode& scheduled = *step.scheduled;
  if (scheduled.overwritten_input) {
    *step.outputs[0] = *step.inputs[*scheduled.overwritten_input];
    CHECK_THAT(Shape(step.outputs[0]->tensor().dims()) == step.output_types[0].shape);
    return OkStatus();
  }
  for (const int i : step.pooled_outputs) {
    const DType dtype = step.output_types[i].dtype;
    const Dims dims = step.output_types[i].shape.ToDims();
    if (scheduled.residence.IsOutputOnDevice(i)) {
      ASSIGN_OR_RETURN(*step.outputs[i], stream->buffers().Allocate(dtype, dims));
    } else if (Product(dims) * SizeOf(dtype) >= least_open_bytes || dtype == DType::kString ||
               plan.types[scheduled.first_output + i].shape.is_static()) {
      ASSIGN_OR_RETURN(*step.outputs[i], host_.Allocate(dtype, dims));
    } else {
      ASSIGN_OR_RETURN(const Tensor room,
                       host_.Allocate(DType::kU8, static_cast<int64_t>(least_open_bytes)));
      *step.outputs[i] = Tensor::View(dtype, dims, room.raw(), room.owner());
    }
  }
  return OkStatus();
}

}  // namespace openatc
