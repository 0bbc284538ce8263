// Reductions. An empty list of axes reduces nothing.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(ReduceSum)
    .INPUT(x, "T")
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .ATTR(keep_dims, Bool, false)
    .OP_END_BUILT_IN(ReduceSum)

REG_OP(ReduceMean)
    .INPUT(x, "T")
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .ATTR(keep_dims, Bool, false)
    .OP_END_BUILT_IN(ReduceMean)

}  // namespace ge
// clang-format on
