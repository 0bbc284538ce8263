// A graph as flat lists of operators and value slots. It does not depend on input shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "register/definition/op_def.h"
#include "register/nodes/device_stream.h"
#include "register/nodes/residence.h"

namespace openatc {

inline constexpr int kNoSlot = -1;

struct ScheduledNode {
  const Node* node;
  const OpDef* def;
  const KernelDef* kernel;     // null for a view
  SmallVector<int, 4> inputs;  // kNoSlot where absent
  int first_output;            // the outputs have consecutive slots
  Device* device = nullptr;    // null for the CPU
  Residence residence;
  // By input: the device's copy of a constant, which all sessions read. Empty on the CPU.
  std::vector<Datum> uploaded;
  // In a stream: the input whose memory is output 0. So the node runs even if nothing reads that.
  std::optional<int> overwritten_input;
};

struct Schedule {
  const Graph* graph;
  std::vector<const Value*> slots;  // the graph's inputs come first
  std::vector<ScheduledNode> nodes;
  std::vector<int> outputs;
  // In a stream: the names of the input dims that follow its length. One plan serves all their
  // sizes.
  std::vector<std::string> open_dims;
};

// One for `graph`, then one for each subgraph at any depth. Checks every node against its operator,
// opens the devices that the nodes are placed on, and uploads the constants that they read there,
// unless `earlier` has done so.
Result<std::vector<Schedule>> MakeSchedules(Graph& graph, ArrayRef<Schedule> earlier = {});

}  // namespace openatc
