#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// y = coefficients[0] + coefficients[1] * x + coefficients[2] * x^2 + ...
REG_OP(Polynomial)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(coefficients, ListFloat)
    .OP_END_FACTORY_REG(Polynomial)

}  // namespace ge
// clang-format on
