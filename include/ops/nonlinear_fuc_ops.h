// Activations.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(Relu)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Relu)

REG_OP(Relu6)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Relu6)

REG_OP(Sigmoid)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Sigmoid)

REG_OP(Tanh)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(Tanh)

REG_OP(LeakyRelu)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .ATTR(negative_slope, Float, 0.0)
    .OP_END_BUILT_IN(LeakyRelu)

// A weight of rank 1 runs along the channels: axis 1, or the last if x is described as NHWC.
REG_OP(PRelu)
    .INPUT(x, "T")
    .INPUT(weight, "T")
    .OUTPUT(y, "T")
    .OP_END_BUILT_IN(PRelu)

}  // namespace ge
// clang-format on
