// Packs the weights of an integer convolution.
#pragma once

#include "graph/ir/ir.h"
#include "register/nodes/builder.h"

namespace openatc {

// Whether a ConvInteger's weights and their zero point are constant, and not empty.
bool HasConstantFilter(const Node& conv);

// The sums of such a node, given its unsigned input `x`. Both are channels-last.
Value* AddPackedIntConv(Builder& b, const Node& conv, Value* x);

}  // namespace openatc
