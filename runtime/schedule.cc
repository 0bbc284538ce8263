#include "runtime/schedule.h"

#include <llvm/ADT/DenseMap.h>

#include <map>
#include <tuple>

#include "register/definition/claims.h"
#include "register/definition/plugin_address.h"
#include "register/nodes/kernel_choice.h"
#include "runtime/device_streams.h"

namespace openatc {
namespace {

Result<const KernelDef*> KernelOf(Node& node) {
  RETURN_IF_ERROR(Conform(*node.def, node));
  if (node.def->is_view) return nullptr;
  // Without a kernel, opening a session gives the better error.
  ASSIGN_OR_RETURN(const KernelDef* kernel, ChooseKernel(node));
  if (kernel->make_kernel) RETURN_IF_ERROR(CheckLayoutClaim(node));
  return kernel;
}

// One copy of each constant on each device.
class Uploads {
 public:
  void Share(const ScheduledNode& scheduled) {
    for (int i = 0; i < std::ssize(scheduled.uploaded); ++i) {
      if (!scheduled.uploaded[i].is_tensor()) continue;
      const Tensor& constant = *scheduled.node->input(i)->constant();
      copies_[{scheduled.device, constant.raw(), constant.bytes()}] =
          std::const_pointer_cast<void>(scheduled.uploaded[i].tensor().owner());
    }
  }

  Result<Tensor> Of(const Tensor& constant, Device* device) {
    std::shared_ptr<void>& memory = copies_[{device, constant.raw(), constant.bytes()}];
    if (memory == nullptr) {
      ASSIGN_OR_RETURN(DeviceStream * stream, streams_.On(device));
      const auto allocate = [&] { return device->Allocate(std::max<size_t>(constant.bytes(), 1)); };
      ASSIGN_OR_RETURN(memory, BufferPool::EvenIfIdleMustGo(allocate));
      RETURN_IF_ERROR(stream->Copy(OPENATC_HOST_TO_DEVICE, {memory.get()}, {AddressOf(constant)},
                                   constant.bytes()));
    }
    return Tensor::View(constant.dtype(), constant.dims(), memory.get(), memory);
  }

 private:
  DeviceStreams streams_;
  std::map<std::tuple<Device*, const void*, size_t>, std::shared_ptr<void>> copies_;
};

// Follows where each value of one graph lies. An address in the wrong memory would be a crash.
class Whereabouts {
 public:
  explicit Whereabouts(Uploads& uploads) : uploads_(uploads) {}

  Status Place(ScheduledNode& scheduled) {
    const Node& node = *scheduled.node;
    if (!node.device.empty()) {
      ASSIGN_OR_RETURN(scheduled.residence, ResidenceOn(node.device, node));
      ASSIGN_OR_RETURN(scheduled.device, OpenDevice(node.device));
      scheduled.uploaded.resize(node.num_inputs());
    }
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value* input = node.input(i);
      if (input == nullptr) continue;
      Device* wanted = scheduled.residence.IsInputOnDevice(i) ? scheduled.device : nullptr;
      if (wanted != nullptr && input->constant() != nullptr) {
        ASSIGN_OR_RETURN(scheduled.uploaded[i], uploads_.Of(*input->constant(), wanted));
      } else {
        RETURN_IF_ERROR(Expect(input, wanted, "input", i));
      }
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (scheduled.residence.IsOutputOnDevice(i)) devices_[node.output(i)] = scheduled.device;
    }
    return OkStatus();
  }

  Status Expect(const Value* value, const Device* wanted, std::string_view side, size_t index) {
    const Device* actual = devices_.lookup(value);
    if (actual == wanted) return OkStatus();
    const auto name = [](const Device* device) { return device ? device->info().name : kCpu; };
    return Invalid("{} {} is in the memory of {}, and is needed in that of {}", side, index,
                   name(actual), name(wanted))
        .Fix("compile the model again with the packages that are in use");
  }

 private:
  Uploads& uploads_;
  llvm::DenseMap<const Value*, Device*> devices_;
};

Result<Schedule> MakeSchedule(Graph& graph, Uploads& uploads, std::vector<Graph*>& subgraphs) {
  Whereabouts whereabouts(uploads);
  Schedule schedule{&graph};
  llvm::DenseMap<const Value*, int> slot_of;
  const auto add_slots = [&](ArrayRef<Value*> values) {
    for (const Value* value : values) {
      slot_of[value] = static_cast<int>(schedule.slots.size());
      schedule.slots.push_back(value);
    }
  };
  add_slots(graph.inputs());
  add_slots(graph.constants());
  for (Node& node : graph.nodes()) {
    const Result<const KernelDef*> kernel = KernelOf(node);
    if (!kernel.ok()) return kernel.status().At(node.Describe());
    ScheduledNode scheduled{&node, node.def, *kernel, {}, static_cast<int>(schedule.slots.size())};
    for (const Value* input : node.inputs()) {
      scheduled.inputs.push_back(input != nullptr ? slot_of.lookup(input) : kNoSlot);
    }
    if (const Status placed = whereabouts.Place(scheduled); !placed.ok()) {
      return placed.At(node.Describe());
    }
    schedule.nodes.push_back(std::move(scheduled));
    add_slots(node.outputs());
    for (const Subgraph& subgraph : node.subgraphs) subgraphs.push_back(subgraph.graph.get());
  }
  for (const Value* output : graph.outputs()) {
    RETURN_IF_ERROR(whereabouts.Expect(output, nullptr, "output", schedule.outputs.size()));
    schedule.outputs.push_back(slot_of.lookup(output));
  }
  return schedule;
}

}  // namespace

Result<std::vector<Schedule>> MakeSchedules(Graph& graph, ArrayRef<Schedule> earlier) {
  std::vector<Graph*> graphs = {&graph};
  std::vector<Schedule> schedules;
  Uploads uploads;
  for (const Schedule& schedule : earlier) {
    for (const ScheduledNode& scheduled : schedule.nodes) uploads.Share(scheduled);
  }
  while (schedules.size() < graphs.size()) {
    ASSIGN_OR_RETURN(Schedule schedule, MakeSchedule(*graphs[schedules.size()], uploads, graphs));
    schedules.push_back(std::move(schedule));
  }
  return schedules;
}

}  // namespace openatc
