// Inputs, constants and changes of shape.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// Input `index` of a graph. Either port describes it.
REG_OP(Data)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(index, Int, 0)
    .OP_END_BUILT_IN(Data)

REG_OP(Const)
    .OUTPUT(y, "T")
    .ATTR(value, Tensor, Tensor())
    .OP_END_BUILT_IN(Const)

REG_OP(Constant)
    .OUTPUT(y, "T")
    .ATTR(value, Tensor, Tensor())
    .OP_END_BUILT_IN(Constant)

REG_OP(Identity)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Identity)

// `shape` replaces `num_axes` dims from `axis` on, or all the rest for -1. One size may be -1, and
// 0 keeps the dim that was there.
REG_OP(Reshape)
    .INPUT(x, "T")
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, "T")
    .ATTR(axis, Int, 0)
    .ATTR(num_axes, Int, -1)
    .OP_END_BUILT_IN(Reshape)

// An empty list means every dim of size 1.
REG_OP(Squeeze)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(axis, ListInt, {})
    .OP_END_BUILT_IN(Squeeze)

REG_OP(Unsqueeze)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(axes, ListInt, {})
    .OP_END_BUILT_IN(Unsqueeze)

REG_OP(Shape)
    .INPUT(x, "T")
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(dtype, Int, DT_INT32)
    .OP_END_BUILT_IN(Shape)

}  // namespace ge
// clang-format on
