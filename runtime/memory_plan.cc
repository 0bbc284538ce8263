#include "runtime/memory_plan.h"

#include <numeric>
#include <optional>

#include "base/red_zones.h"
#include "graph/ir/limits.h"
#include "register/nodes/evaluate.h"
#include "runtime/arena_layout.h"

namespace openatc {
namespace {

constexpr int kNever = -1;
constexpr int kLeavesGraph = INT32_MAX;

class MemoryPlanner {
 public:
  MemoryPlanner(Plan& plan, const Schedule& schedule)
      : plan_(plan),
        root_(plan.types.size()),
        last_use_(plan.types.size(), kNever),
        root_last_use_(plan.types.size(), kNever),
        offset_(plan.types.size()) {
    FindLifetimes(schedule);
  }

  Status Run() {
    std::vector<Step> kept;
    kept.reserve(plan_.steps.size());
    for (int time = 0; time < static_cast<int>(plan_.steps.size()); ++time) {
      Step& step = plan_.steps[time];
      const Result<bool> has_work =
          step.scheduled->def->is_view ? PlaceView(step) : PlaceOutputs(step, time);
      if (!has_work.ok()) return has_work.status().At(step.scheduled->node->Describe());
      for (const int slot : step.scheduled->inputs) ReleaseIfLast(step, slot, time);
      for (size_t i = 0; i < step.outputs.size(); ++i) {
        ReleaseIfLast(step, step.scheduled->first_output + static_cast<int>(i), time);
      }
      if (*has_work || !step.released.empty()) kept.push_back(std::move(step));
    }
    plan_.steps = std::move(kept);
    plan_.arena_bytes = layout_.size();
    return OkStatus();
  }

 private:
  // A view shares the memory of its root, which therefore lives as long as any of its views.
  void FindLifetimes(const Schedule& schedule) {
    std::iota(root_.begin(), root_.end(), 0);
    const auto use = [&](int slot, int time) {
      if (slot != kNoSlot) last_use_[slot] = root_last_use_[root_[slot]] = time;
    };
    for (int time = 0; time < static_cast<int>(plan_.steps.size()); ++time) {
      const ScheduledNode& scheduled = *plan_.steps[time].scheduled;
      if (scheduled.def->is_view) root_[scheduled.first_output] = root_[scheduled.inputs[0]];
      for (const int slot : scheduled.inputs) use(slot, time);
      for (int i = 0; i < scheduled.node->num_outputs(); ++i) use(scheduled.first_output + i, time);
    }
    for (const int slot : schedule.outputs) use(slot, kLeavesGraph);
  }

  void Place(int slot, size_t offset) {
    offset_[slot] = offset;
    plan_.placements.push_back({slot, offset});
  }

  Result<bool> PlaceView(const Step& step) {
    const int source = step.scheduled->inputs[0];
    if (step.is_dynamic || !offset_[source] || !step.output_types[0].shape.is_static()) return true;
    ASSIGN_OR_RETURN(*step.outputs[0], ViewAs(*step.inputs[0], step.output_types[0]));
    Place(step.scheduled->first_output, *offset_[source]);
    return false;
  }

  Result<bool> PlaceOutputs(Step& step, int time) {
    if (step.scheduled->overwritten_input) return true;
    for (int i = 0; i < static_cast<int>(step.outputs.size()) && !step.is_dynamic; ++i) {
      const int slot = step.scheduled->first_output + i;
      const Type& type = step.output_types[i];
      if (!type.is_tensor() || !type.shape.is_static()) continue;
      if (type.dtype == DType::kString || root_last_use_[slot] == kLeavesGraph ||
          step.scheduled->residence.IsOutputOnDevice(i)) {
        step.pooled_outputs.push_back(i);
        continue;
      }
      const Tensor tensor = Tensor::View(type.dtype, type.shape.ToDims(), nullptr);
      *step.outputs[i] = tensor;
      const std::optional<size_t> taken_over = i == 0 ? TakeOverInput(step, time) : std::nullopt;
      Place(slot, taken_over ? *taken_over : layout_.Take(tensor.bytes() + kRedZoneBytes));
      if (layout_.size() > kMaxTensorBytes) {
        return Error(Code::kOutOfMemory, "the tensors that are alive here are too large to hold")
            .Fix("check the input shapes");
      }
    }
    return true;
  }

  std::optional<size_t> TakeOverInput(const Step& step, int time) {
    const ScheduledNode& scheduled = *step.scheduled;
    const Tensor& output = step.outputs[0]->tensor();
    const auto may_be_overwritten = [&](int input) {
      const Tensor& tensor = step.inputs[input]->tensor();
      return llvm::is_contained(scheduled.def->in_place_inputs, input) &&
             tensor.dims() == output.dims() && tensor.bytes() == output.bytes();
    };
    const int num_inputs = static_cast<int>(scheduled.inputs.size());
    for (const int candidate : scheduled.def->in_place_inputs) {
      if (candidate >= num_inputs || scheduled.inputs[candidate] == kNoSlot) continue;
      const int slot = scheduled.inputs[candidate];
      const int root = root_[slot];
      if (!offset_[slot] || root_last_use_[root] != time) continue;
      // The same memory may also arrive through another port.
      bool is_safe = true;
      for (int input = 0; input < num_inputs; ++input) {
        const int other = scheduled.inputs[input];
        is_safe &= other == kNoSlot || root_[other] != root || may_be_overwritten(input);
      }
      if (!is_safe) continue;
      root_last_use_[root] = kNever;
      return offset_[root];
    }
    return std::nullopt;
  }

  void ReleaseIfLast(Step& step, int slot, int time) {
    if (slot == kNoSlot) return;
    const int root = root_[slot];
    if (offset_[root] && root_last_use_[root] == time) {
      root_last_use_[root] = kNever;
      layout_.Release(*offset_[root], plan_.values[root].tensor().bytes() + kRedZoneBytes);
    }
    if (!offset_[slot] && !plan_.known[slot].defined() && last_use_[slot] == time) {
      last_use_[slot] = kNever;
      step.released.push_back(&plan_.values[slot]);
    }
  }

  Plan& plan_;
  std::vector<int> root_;  // all by slot
  std::vector<int> last_use_;
  std::vector<int> root_last_use_;
  std::vector<std::optional<size_t>> offset_;
  ArenaLayout layout_;
};

}  // namespace

Status PlanMemory(Plan& plan, const Schedule& schedule) {
  return MemoryPlanner(plan, schedule).Run();
}

}  // namespace openatc
