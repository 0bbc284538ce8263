// Picking elements.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// `axis` is a constant.
REG_OP(GatherV2)
    .INPUT(x, "T")
    .INPUT(indices, TensorType::IndexNumberType())
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .ATTR(batch_dims, Int, 0)
    .OP_END_BUILT_IN(GatherV2)

// A size of -1 reaches the end.
REG_OP(Slice)
    .INPUT(x, "T")
    .INPUT(offsets, TensorType::IndexNumberType())
    .INPUT(size, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Slice)

}  // namespace ge
// clang-format on
