// Matrix products.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(MatMul)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OPTIONAL_INPUT(bias, "T")
    .OUTPUT(y, "T")
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .OP_END_BUILT_IN(MatMul)

REG_OP(BatchMatMul)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .ATTR(adj_x1, Bool, false)
    .ATTR(adj_x2, Bool, false)
    .OP_END_BUILT_IN(BatchMatMul)

}  // namespace ge
// clang-format on
