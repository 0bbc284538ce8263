// Conversions to and from 8-bit arithmetic.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// x * scale + offset, rounded to the nearest even and saturated.
REG_OP(AscendQuant)
    .INPUT(x, "T")
    .OUTPUT(y, TensorType({DT_INT8}))
    .REQUIRED_ATTR(scale, Float)
    .REQUIRED_ATTR(offset, Float)
    .OP_END_BUILT_IN(AscendQuant)

// x * deq_scale, as `dtype`. A scale of rank 1 runs along the channels; in a uint64 one, the low
// 32 bits are a float.
REG_OP(AscendDequant)
    .INPUT(x, TensorType({DT_INT32}))
    .INPUT(deq_scale, TensorType({DT_FLOAT, DT_FLOAT16, DT_UINT64}))
    .OUTPUT(y, TensorType({DT_FLOAT, DT_FLOAT16}))
    .ATTR(dtype, Int, DT_FLOAT)
    .OP_END_BUILT_IN(AscendDequant)

}  // namespace ge
// clang-format on
