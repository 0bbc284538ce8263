// Normalisation.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// Over all of `axes` together.
REG_OP(SoftmaxV2)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(axes, ListInt, {-1})
    .OP_END_BUILT_IN(SoftmaxV2)

}  // namespace ge
// clang-format on
