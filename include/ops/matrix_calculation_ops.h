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

// alpha * a * b + beta * c, where alpha and beta are scalars. A beta of 0 leaves c unread.
REG_OP(GEMM)
    .INPUT(a, "T")
    .INPUT(b, "T")
    .INPUT(c, "U")
    .INPUT(alpha, "U")
    .INPUT(beta, "U")
    .OUTPUT(y, "U")
    .ATTR(transpose_a, Bool, false)
    .ATTR(transpose_b, Bool, false)
    .OP_END_BUILT_IN(GEMM)

REG_OP(BatchMatMul)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .ATTR(adj_x1, Bool, false)
    .ATTR(adj_x2, Bool, false)
    .OP_END_BUILT_IN(BatchMatMul)

}  // namespace ge
// clang-format on
