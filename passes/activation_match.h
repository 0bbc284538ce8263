// Finds the nodes that an operator with a fused activation can take over.
#pragma once

#include <optional>

#include "graph/ir/ir.h"
#include "kernels/vector/activation.h"

namespace openatc {

// What the node applies to its first input, if that is float32 and the parameters are constant.
// The pass "recognize-activations" turns the decomposed ones into such nodes.
std::optional<Activation> ActivationOf(const Node& node);

}  // namespace openatc
