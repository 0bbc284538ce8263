// A graph as flat lists of operators and value slots. It does not depend on input shapes.
#pragma once

#include <vector>

#include "base/status.h"
#include "graph/ir.h"
#include "register/op_def.h"

namespace openatc {

inline constexpr int kNoSlot = -1;

struct ScheduledNode {
  const Node* node;
  const OpDef* def;
  SmallVector<int, 4> inputs;  // kNoSlot where absent
  int first_output;            // the outputs have consecutive slots
};

struct Schedule {
  const Graph* graph;
  std::vector<const Value*> slots;  // the graph's inputs come first
  std::vector<ScheduledNode> nodes;
  std::vector<int> outputs;
};

// One for `graph`, then one for each subgraph at any depth. Checks every node against its operator.
Result<std::vector<Schedule>> MakeSchedules(Graph& graph);

}  // namespace openatc
