// The shapes that a node declares (declared_outputs.h), once its images have their channels last.
#pragma once

#include "graph/ir/ir.h"

namespace openatc {

// `inputs` replace those of the node. Each that is another value has been given `rank` axes, as by
// broadcasting, and has its axis 1 at the end. So has each output of that rank.
void MoveDeclaredAxes(const Node& node, ArrayRef<Value*> inputs, int rank, Attributes& attrs);

}  // namespace openatc
