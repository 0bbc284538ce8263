// A node as the gert contexts show it to a callback.
#pragma once

#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "exe_graph/runtime/tensor.h"
#include "plugin/ge/node_attrs.h"
#include "register/definition/infer.h"

namespace openatc {

class GeCall {
 public:
  // Inputs get their types, and data where `data_of` a slot is not null.
  Status Bind(const OperandContext& operands, ArrayRef<Type> results,
              FunctionRef<const Tensor*(int slot)> data_of);

  const Node* node = nullptr;
  NodeAttrs attrs;
  std::vector<gert::Tensor> inputs;  // those that are present
  std::vector<int> slots;            // of each of them in the node
  std::vector<int> port_starts;      // in `inputs`, for each declared port and one more
  std::vector<gert::Tensor> outputs;
  bool has_shown_outputs = false;
};

}  // namespace openatc
