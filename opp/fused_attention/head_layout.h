// Operands that are read in place as [batch, head, position, feature]. `axes` is the permutation
// that would bring one into that order. `heads` has the first head and the count, or is empty.
#pragma once

#include "base/status.h"
#include "graph/shapes/shape.h"

namespace openatc {

// With `features_last`, the features have to be contiguous.
Status CheckHeadAxes(DimsRef axes, bool features_last);
Result<Shape> ShapeByHeads(const Shape& stored, DimsRef axes, DimsRef heads, bool features_last);

}  // namespace openatc
