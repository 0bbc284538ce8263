// Joining and splitting along an axis.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(ConcatD)
    .DYNAMIC_INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(concat_dim, Int)
    .ATTR(N, Int, 1)
    .OP_END_BUILT_IN(ConcatD)

// Into equal parts.
REG_OP(SplitD)
    .INPUT(x, "T")
    .DYNAMIC_OUTPUT(y, "T")
    .REQUIRED_ATTR(split_dim, Int)
    .REQUIRED_ATTR(num_split, Int)
    .OP_END_BUILT_IN(SplitD)

}  // namespace ge
// clang-format on
