// Dims are whole numbers without a limit, while the elements of a tensor wrap around.
#pragma once

#include "graph/shapes/dim.h"

namespace openatc {

// `dim` if computing it in 64 bits does not wrap, and otherwise unknown. A product of different
// free sizes is taken to stay under 2^40, as the elements of a tensor do.
Dim UnlessItWraps(Dim dim);

}  // namespace openatc
