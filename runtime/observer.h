// Watches a run, for profiles and dumps.
#pragma once

#include "base/status.h"
#include "graph/data/datum.h"
#include "graph/ir/ir.h"
#include "register/definition/kernel.h"

namespace openatc {

// What a kernel has reported of one run.
struct Work {
  double multiply_adds = 0;
  Multiplier multiplier = Multiplier::kFloat32;
};

// The calls for a node with subgraphs enclose those for the nodes inside. A node that needs no work
// in the run, such as a view or shape arithmetic, is not reported.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  // If so, AfterNode gets copies of the values that lie on a device. If not, it must not read data.
  virtual bool ReadsValues() const { return true; }
  virtual void BeforeNode(const Node& node) = 0;
  // Absent inputs are null. An input that the output has taken over has lost its contents.
  virtual void AfterNode(const Node& node, ArrayRef<const Datum*> inputs, ArrayRef<Datum*> outputs,
                         const Work& work) = 0;
  // Asked after each node. An error ends the run, with that node as its place.
  virtual Status Verdict() const { return OkStatus(); }
};

}  // namespace openatc
