// A graph under construction, and the values that it captures from the graphs around it.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <cstddef>
#include <vector>

#include "graph/ir/ir.h"

namespace openatc {

class Region {
 public:
  explicit Region(Graph& graph) : graph_(graph) {}
  // The graph has its own inputs already. The subgraphs of one node share their `captures`.
  // With `hides_shapes`, nothing that follows from the outer shapes is known inside.
  Region(Graph& graph, Region& parent, std::vector<Value*>& captures, bool hides_shapes);

  Graph& graph() const { return graph_; }
  // Whether this region or one around it does.
  bool hides_shapes() const { return hides_shapes_ || (parent_ && parent_->hides_shapes()); }

  // The stand-in here for a value of `owner`, which is this region or one around it.
  Value* Bring(Value* value, const Region& owner);
  // Gives the graph an input for each capture, those of its siblings included.
  void AddCaptureInputs();

 private:
  Value* Capture(Value* outer);

  Graph& graph_;
  Region* parent_ = nullptr;
  std::vector<Value*>* captures_ = nullptr;
  size_t num_own_inputs_ = 0;
  bool hides_shapes_ = false;
  llvm::DenseMap<Value*, Value*> stand_ins_;  // by the parent's value
};

}  // namespace openatc
