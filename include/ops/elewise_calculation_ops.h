// Arithmetic, element by element. Inputs broadcast.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Add)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Add)

REG_OP(Sub)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Sub)

REG_OP(Mul)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Mul)

REG_OP(RealDiv)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(RealDiv)

REG_OP(Maximum)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Maximum)

REG_OP(Minimum)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Minimum)

REG_OP(Pow)
    .INPUT(x1, "T")
    .INPUT(x2, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Pow)

REG_OP(Abs)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Abs)

REG_OP(Neg)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Neg)

REG_OP(Sqrt)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Sqrt)

// base ^ (shift + scale * x), where a base of -1 means e.
REG_OP(Exp)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(base, Float, -1.0)
    .ATTR(scale, Float, 1.0)
    .ATTR(shift, Float, 0.0)
    .OP_END_BUILT_IN(Exp)

REG_OP(Adds)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(value, Float)
    .OP_END_BUILT_IN(Adds)

REG_OP(Muls)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(value, Float)
    .OP_END_BUILT_IN(Muls)

REG_OP(AddN)
    .DYNAMIC_INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(N, Int)
    .OP_END_BUILT_IN(AddN)

// `dst_type` is a ge::DataType.
// The index of the first maximum along the axis `dimension`, a constant. That axis is dropped.
REG_OP(ArgMaxV2)
    .INPUT(x, "T")
    .INPUT(dimension, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(dtype, Int, DT_INT64)
    .OP_END_BUILT_IN(ArgMaxV2)

// `truncate` must stay false.
REG_OP(Cast)
    .INPUT(x, "T")
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(dst_type, Int)
    .ATTR(truncate, Bool, false)
    .OP_END_BUILT_IN(Cast)

// The bias runs along the last axis, or along axis 1 for "NCHW" and "NCDHW".
REG_OP(BiasAdd)
    .INPUT(x, "T")
    .INPUT(bias, "T")
    .OUTPUT(y, "T")
    .ATTR(data_format, String, "NHWC")
    .OP_END_BUILT_IN(BiasAdd)

REG_OP(ClipByValue)
    .INPUT(x, "T")
    .INPUT(clip_value_min, "T")
    .INPUT(clip_value_max, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(ClipByValue)

}  // namespace ge
// clang-format on
