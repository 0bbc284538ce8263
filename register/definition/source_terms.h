// Says why a node refuses its inputs in the words of the source model, whatever the passes have
// made of the node since.
#pragma once

#include "base/status.h"
#include "register/definition/infer.h"

namespace openatc {

// `failure` is what the node's rules, or the Prepare of its kernel, said of `operands`. The result
// has the source model's order of axes, and names the inputs and the nodes that make them. Keeps
// success.
Status InSourceTerms(const Status& failure, const Node& node, ArrayRef<Operand> operands);

// `type` is one that `value` has in a run. Returns it with the axes in the source model's order.
Type InSourceOrder(const Type& type, const Value& value);

}  // namespace openatc
