// Changes of axis order.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// `perm` is a constant.
REG_OP(Transpose)
    .INPUT(x, "T")
    .INPUT(perm, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Transpose)

REG_OP(TransposeD)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(perm, ListInt)
    .OP_END_BUILT_IN(TransposeD)

// To a matrix, whose rows are the dims before `axis`.
REG_OP(Flatten)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(axis, Int, 1)
    .OP_END_BUILT_IN(Flatten)

}  // namespace ge
// clang-format on
