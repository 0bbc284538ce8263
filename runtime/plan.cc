#include "runtime/plan.h"

#include <algorithm>
#include <utility>

#include "base/memory_limit.h"
#include "register/definition/source_terms.h"
#include "register/definition/traced_shapes.h"
#include "register/nodes/evaluate.h"
#include "runtime/memory_plan.h"

namespace openatc {
namespace {

// Shape arithmetic, position ids and masks are computed once for each plan, and kept with it.
constexpr size_t kMaxPlanConstantBytes = size_t{1} << 18;
constexpr size_t kMaxPlanConstantsTotal = size_t{1} << 28;

// A name means nothing at run time, where only some dims of a subgraph's types have one.
Type WithoutNames(Type type) {
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (!type.shape[axis].is_constant()) type.shape.Set(axis, Dim::Unknown());
  }
  return type;
}

bool IsOpenTensor(const Type& type) { return type.is_tensor() && !type.shape.is_static(); }

// A dim that is not constant fits any size.
bool HasDims(const Type& type, const Tensor& tensor) {
  return std::equal(type.shape.begin(), type.shape.end(), tensor.dims().begin(),
                    tensor.dims().end(),
                    [](Dim dim, int64_t size) { return !dim.is_constant() || dim == size; });
}

Type PlannedInputType(const Schedule& schedule, const Type& declared, const Datum& input) {
  if (!declared.is_tensor()) return WithoutNames(declared);
  Type type = Type::Of(input.tensor());
  for (int axis = 0; axis < type.shape.rank() && !schedule.open_dims.empty(); ++axis) {
    const Dim dim = declared.shape[axis];
    if (llvm::is_contained(schedule.open_dims, dim.name())) type.shape.Set(axis, dim);
  }
  return type;
}

SmallVector<Operand, 6> PlannedOperands(const Plan& plan, const ScheduledNode& scheduled) {
  SmallVector<Operand, 6> operands(scheduled.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const int slot = scheduled.inputs[i];
    if (slot == kNoSlot) continue;
    operands[i] = {&plan.types[slot], plan.known[slot].defined() ? &plan.known[slot] : nullptr};
  }
  return operands;
}

// Every shape that the kernel needs is known.
Status PrepareKernel(Step& step, ArrayRef<Operand> operands, int threads) {
  const OpDef& def = *step.scheduled->def;
  std::unique_ptr<Kernel> kernel = std::move(step.kernel);
  RETURN_IF_ERROR(CheckOutputsSized(def, step.output_types));
  for (const Type& type : step.output_types) {
    if (!type.shape.is_static()) continue;
    ASSIGN_OR_RETURN(const size_t bytes, ByteSize(type.dtype, type.shape.ToDims()));
    // Ahead of the kernel, whose own tables may grow with its outputs.
    if (step.scheduled->device == nullptr) RETURN_IF_ERROR(CheckFitsMemory(bytes));
  }
  if (def.is_view || MakesNothing(def, step.output_types)) return OkStatus();
  if (kernel != nullptr && !kernel->Unprepare()) kernel = nullptr;
  step.kernel = kernel != nullptr ? std::move(kernel) : step.scheduled->kernel->make_kernel();
  PrepareContext context(*step.scheduled->node, operands, step.output_types, threads);
  RETURN_IF_ERROR(InSourceTerms(step.kernel->Prepare(context), context.node(), operands));
  step.scratch_bytes = context.scratch_bytes();
  step.work = {context.multiply_adds(), context.multiplier()};
  return OkStatus();
}

// Types the node's outputs, and either computes them now or adds a step. The names of open dims
// tell that a range from `past` to `past+1` has one element, and so keep most steps static.
Status PlanNode(Plan& plan, const ScheduledNode& scheduled, bool has_open_dims,
                size_t& folded_bytes) {
  const SmallVector<Operand, 6> operands = PlannedOperands(plan, scheduled);
  InferContext context(*scheduled.node, operands);
  RETURN_IF_ERROR(InSourceTerms(RunRules(*scheduled.def, context), context.node(), operands));
  std::vector<Tensor> folded;
  if (scheduled.device == nullptr) {
    folded = TryFold(*scheduled.def, *scheduled.node, operands, context.outputs(),
                     folded_bytes < kMaxPlanConstantsTotal ? kMaxPlanConstantBytes : 0);
  }
  for (const Tensor& tensor : folded) folded_bytes += scheduled.def->is_view ? 0 : tensor.bytes();
  for (int i = 0; i < context.num_outputs(); ++i) {
    const int slot = scheduled.first_output + i;
    Type& type = plan.types[slot] =
        folded.empty() ? std::move(context.output(i)) : Type::Of(folded[i]);
    if (!has_open_dims || !scheduled.node->subgraphs.empty()) type = WithoutNames(std::move(type));
    if (!folded.empty()) plan.known[slot] = std::move(folded[i]);
  }
  if (!folded.empty()) return OkStatus();

  Step& step = plan.steps.emplace_back(Step{&scheduled});
  for (int i = 0; i < context.num_outputs(); ++i) {
    step.output_types.push_back(WithoutNames(plan.types[scheduled.first_output + i]));
  }
  step.is_dynamic =
      llvm::any_of(operands, [](const Operand& in) { return in.type && IsOpenTensor(*in.type); }) ||
      llvm::any_of(context.consulted(), [&](int i) { return operands[i].data == nullptr; });
  return OkStatus();
}

// Drops what was needed only for values that the plan has computed ahead.
void DropUnneeded(Plan& plan, const Schedule& schedule) {
  std::vector<bool> needed(plan.types.size());
  for (const int slot : schedule.outputs) needed[slot] = true;
  for (Step& step : llvm::reverse(plan.steps)) {
    const ScheduledNode& scheduled = *step.scheduled;
    const auto outputs = needed.begin() + scheduled.first_output;
    const auto outputs_end = outputs + scheduled.node->num_outputs();
    // The rule of a check has to see real shapes, which may be known only in the run. That is also
    // when subgraphs are planned.
    const Node& node = *scheduled.node;
    // On an empty input a rule may give no answer, and then only the kernel can confirm a formula.
    const auto is_empty = [&](int slot) {
      return slot != kNoSlot && plan.types[slot].shape.NumElements() == 0;
    };
    const bool is_open_check =
        (step.is_dynamic && outputs == outputs_end) ||
        (HasShapesToCheck(node) &&
         (step.is_dynamic || !node.subgraphs.empty() || llvm::any_of(scheduled.inputs, is_empty)));
    const bool may_drop =
        (scheduled.def->is_pure && !is_open_check && !scheduled.overwritten_input) ||
        IsDeviceCopy(node) || (!is_open_check && HasShapesToCheck(node));
    if (may_drop && std::find(outputs, outputs_end, true) == outputs_end) {
      step.scheduled = nullptr;
      continue;
    }
    for (const int slot : scheduled.inputs) {
      if (slot != kNoSlot) needed[slot] = true;
    }
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.scheduled == nullptr; });
  for (size_t slot = 0; slot < needed.size(); ++slot) {
    if (!needed[slot]) plan.known[slot] = Tensor();
  }
}

void ConnectValues(Plan& plan) {
  for (size_t slot = 0; slot < plan.known.size(); ++slot) {
    // Borrowed, so that a result that is a constant gets copied.
    const Tensor& known = plan.known[slot];
    if (known.defined()) plan.values[slot] = Tensor::View(known.dtype(), known.dims(), known.raw());
  }
  for (Step& step : plan.steps) {
    for (const int slot : step.scheduled->inputs) {
      step.inputs.push_back(slot == kNoSlot ? nullptr : &plan.values[slot]);
    }
    const std::vector<Datum>& uploaded = step.scheduled->uploaded;
    for (size_t i = 0; i < uploaded.size(); ++i) {
      if (uploaded[i].is_tensor()) step.inputs[i] = &uploaded[i];
    }
    for (size_t i = 0; i < step.output_types.size(); ++i) {
      step.outputs.push_back(&plan.values[step.scheduled->first_output + i]);
    }
  }
}

Result<bool> IsStillPrepared(const Step& step, DeviceStream* stream) {
  if (!step.is_prepared) return false;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Type& type = step.input_types[i];
    if (step.inputs[i] != nullptr && type.is_tensor() && !HasDims(type, step.inputs[i]->tensor())) {
      return false;
    }
  }
  for (const auto& [index, contents] : step.consulted) {
    const Tensor& input = step.inputs[index]->tensor();
    if (!step.scheduled->residence.IsInputOnDevice(index)) {
      if (!contents.SameAs(input)) return false;
      continue;
    }
    ASSIGN_OR_RETURN(const Tensor downloaded, stream->Download(input));
    if (!contents.SameAs(downloaded)) return false;
  }
  return true;
}

// A rule runs on the host, so an input on the device is fetched once the rule has asked for it.
// `fetched` holds those, by input.
Result<InferContext> RunRulesFetching(const Step& step, MutableArrayRef<Operand> operands,
                                      DeviceStream* stream, MutableArrayRef<Tensor> fetched) {
  while (true) {
    InferContext context(*step.scheduled->node, operands, /*follows_elements=*/false);
    RETURN_IF_ERROR(
        InSourceTerms(RunRules(*step.scheduled->def, context), context.node(), operands));
    const auto* lacking = llvm::find_if(context.consulted(), [&](int i) {
      return operands[i].data == nullptr && step.scheduled->residence.IsInputOnDevice(i);
    });
    if (lacking == context.consulted().end()) return context;
    ASSIGN_OR_RETURN(fetched[*lacking], stream->Download(step.inputs[*lacking]->tensor()));
    operands[*lacking].data = &fetched[*lacking];
  }
}

// Later kernels may have been prepared for the planned type, so a run has to keep to it.
Status AdoptOutputTypes(const Plan& plan, Step& step, ArrayRef<Type> actual) {
  step.pooled_outputs.clear();
  for (int i = 0; i < static_cast<int>(actual.size()); ++i) {
    const Type& planned = plan.types[step.scheduled->first_output + i];
    if (planned.dtype != actual[i].dtype || ProvablyDiffer(planned.shape, actual[i].shape)) {
      const Value& output = *step.scheduled->node->output(i);
      return Invalid("output {} is {} for these inputs, where the model needs {}", i,
                     InSourceOrder(actual[i], output), InSourceOrder(planned, output))
          .Fix("check the input shapes, and the values that this node's shape comes from");
    }
    Type& type = step.output_types[i] = planned.shape.is_static() ? planned : actual[i];
    if (type.is_tensor() && type.shape.is_static()) step.pooled_outputs.push_back(i);
  }
  return OkStatus();
}

// In the memory that `copy` has, if that fits.
Status Remember(const Tensor& contents, Tensor& copy) {
  if (copy.dtype() == contents.dtype() && copy.dtype() != DType::kString &&
      copy.dims() == contents.dims()) {
    std::copy_n(contents.raw(), contents.bytes(), copy.raw());
    return OkStatus();
  }
  ASSIGN_OR_RETURN(copy, contents.Clone());
  return OkStatus();
}

// The types, the values that follow from shapes, and steps that are not yet prepared.
Result<std::unique_ptr<Plan>> PlanNodes(const Schedule& schedule, ArrayRef<Datum> inputs) {
  auto plan = std::make_unique<Plan>();
  plan->types.resize(schedule.slots.size());
  plan->known.resize(schedule.slots.size());
  plan->values.resize(schedule.slots.size());
  plan->steps.reserve(schedule.nodes.size());
  for (size_t slot = 0; slot < schedule.slots.size(); ++slot) {
    const Value& value = *schedule.slots[slot];
    if (slot < inputs.size()) {
      plan->types[slot] = PlannedInputType(schedule, value.type, inputs[slot]);
    } else if (value.constant() != nullptr) {
      plan->known[slot] = *value.constant();
      plan->types[slot] = Type::Of(*value.constant());
    }
  }
  size_t folded_bytes = 0;
  const bool has_open_dims = !schedule.open_dims.empty();
  for (const ScheduledNode& scheduled : schedule.nodes) {
    const Status status = PlanNode(*plan, scheduled, has_open_dims, folded_bytes);
    if (!status.ok()) return status.At(scheduled.node->Describe());
  }
  if (!has_open_dims) return plan;
  for (Type& type : plan->types) {
    type.elements.reset();
    type = WithoutNames(std::move(type));
  }
  return plan;
}

}  // namespace

Result<std::vector<Shape>> PlanOutputShapes(const Schedule& schedule, ArrayRef<Datum> inputs) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Plan> plan, PlanNodes(schedule, inputs));
  std::vector<Shape> shapes;
  for (const int slot : schedule.outputs) shapes.push_back(plan->types[slot].shape);
  return shapes;
}

Result<std::unique_ptr<Plan>> MakePlan(const Schedule& schedule, ArrayRef<Datum> inputs,
                                       int threads) {
  ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, PlanNodes(schedule, inputs));
  DropUnneeded(*plan, schedule);
  for (Step& step : plan->steps) {
    if (step.is_dynamic) continue;
    const Status status = PrepareKernel(step, PlannedOperands(*plan, *step.scheduled), threads);
    if (!status.ok()) return status.At(step.scheduled->node->Describe());
  }
  ConnectValues(*plan);
  RETURN_IF_ERROR(PlanMemory(*plan, schedule));
  return plan;
}

bool PlanFits(const Plan& plan, const Schedule& schedule, ArrayRef<Datum> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (schedule.slots[i]->type.is_tensor() && !HasDims(plan.types[i], inputs[i].tensor()))
      return false;
  }
  return true;
}

Status PrepareDynamicStep(const Plan& plan, Step& step, int threads, DeviceStream* stream) {
  ASSIGN_OR_RETURN(const bool is_prepared, IsStillPrepared(step, stream));
  if (is_prepared) return OkStatus();
  step.is_prepared = false;
  step.input_types.resize(step.inputs.size());
  SmallVector<Operand, 6> lasting = PlannedOperands(plan, *step.scheduled);
  SmallVector<Operand, 6> current = lasting;
  for (size_t i = 0; i < lasting.size(); ++i) {
    if (step.inputs[i] == nullptr) continue;
    const bool is_tensor = lasting[i].type->is_tensor();
    step.input_types[i] = is_tensor ? Type::Of(step.inputs[i]->tensor()) : *lasting[i].type;
    lasting[i].type = &step.input_types[i];
    current[i] = {&step.input_types[i], is_tensor ? &step.inputs[i]->tensor() : nullptr};
    if (step.scheduled->residence.IsInputOnDevice(static_cast<int>(i))) current[i] = lasting[i];
  }
  std::vector<Tensor> fetched(stream == nullptr ? 0 : current.size());
  ASSIGN_OR_RETURN(const InferContext context, RunRulesFetching(step, current, stream, fetched));
  RETURN_IF_ERROR(AdoptOutputTypes(plan, step, context.outputs()));
  size_t num_consulted = 0;
  for (const int i : context.consulted()) {
    if (lasting[i].data != nullptr || current[i].data == nullptr) continue;
    lasting[i].data = current[i].data;
    if (num_consulted == step.consulted.size()) step.consulted.emplace_back();
    auto& [index, contents] = step.consulted[num_consulted++];
    index = i;
    RETURN_IF_ERROR(Remember(*current[i].data, contents));
  }
  step.consulted.resize(num_consulted);
  RETURN_IF_ERROR(PrepareKernel(step, lasting, threads));
  step.is_prepared = true;
  return OkStatus();
}

}  // namespace openatc
