#include "runtime/schedule.h"

#include <llvm/ADT/DenseMap.h>

#include "register/registry.h"

namespace openatc {
namespace {

Result<const OpDef*> RunnableDefOf(Node& node) {
  ASSIGN_OR_RETURN(const OpDef* def, DefOf(node));
  RETURN_IF_ERROR(Conform(*def, node));
  if (def->make_kernel || def->is_view) return def;
  return Error(Code::kNotFound, "{} is declared, but has no kernel", def->name)
      .Fix("add the library with its REG_AUTO_MAPPING_OP class to the package");
}

Result<Schedule> MakeSchedule(Graph& graph, std::vector<Graph*>& subgraphs) {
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
    const Result<const OpDef*> def = RunnableDefOf(node);
    if (!def.ok()) return def.status().At(node.Describe());
    ScheduledNode scheduled{&node, *def, {}, static_cast<int>(schedule.slots.size())};
    for (const Value* input : node.inputs()) {
      scheduled.inputs.push_back(input != nullptr ? slot_of.lookup(input) : kNoSlot);
    }
    schedule.nodes.push_back(std::move(scheduled));
    add_slots(node.outputs());
    for (const Subgraph& subgraph : node.subgraphs) subgraphs.push_back(subgraph.graph.get());
  }
  for (const Value* output : graph.outputs()) schedule.outputs.push_back(slot_of.lookup(output));
  return schedule;
}

}  // namespace

Result<std::vector<Schedule>> MakeSchedules(Graph& graph) {
  std::vector<Graph*> graphs = {&graph};
  std::vector<Schedule> schedules;
  while (schedules.size() < graphs.size()) {
    ASSIGN_OR_RETURN(Schedule schedule, MakeSchedule(*graphs[schedules.size()], graphs));
    schedules.push_back(std::move(schedule));
  }
  return schedules;
}

}  // namespace openatc
