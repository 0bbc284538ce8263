// Computes a decoder's outputs for the last position alone.
//
// The logits are the output of that name, or else the first that is not state. They are
// [batch, position, ...], and become logits[:, -1:]. So does each other output of rank 3 that has
// their batch and positions, unless it is state or is named "present".
#pragma once

#include "base/status.h"
#include "runtime/variants/graph_variant.h"

namespace openatc {

// After KeepOutputs(variant, outputs). `state` also lists outputs of the model. The cut moves up
// the graph for as long as nodes work row by row, and nothing else needs their other rows.
Status CutToLastPosition(GraphVariant& variant, ArrayRef<int> outputs, ArrayRef<int> state);

}  // namespace openatc
