// Lays weights out as the product kernels read them, with operators that only move data. So
// constant weights are packed when those are folded, and any others in each run.
#pragma once

#include <cstdint>

#include "register/nodes/builder.h"

namespace openatc {

// Appends zeros until the axis is a multiple of `step`.
Value* PadToMultiple(Builder& b, Value* x, int64_t axis, int64_t step);

// Turns [..., N, depth, ...], where N is the given axis, into [..., panels, depth, 16, ...].
Value* InPanels(Builder& b, Value* x, int axis, int rank);

// The two halves of each byte along the last axis, the lower one first, as a byte each.
Value* SplitNibbles(Builder& b, Value* bytes);

// Replaces the last `count` axes.
Value* RegroupLast(Builder& b, Value* x, int count, ArrayRef<Value*> sizes);

}  // namespace openatc
