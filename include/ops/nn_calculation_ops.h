// Convolution.
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

// `strides` and `dilations` follow the format of x; `pads` is top, bottom, left, right. A format
// in the description of x wins over `data_format`. The filter is as its description says: NCHW,
// NHWC or HWCN, with N the output channels. Undescribed, it is NCHW for an NCHW x, and else HWCN.
REG_OP(Conv2D)
    .INPUT(x, "T")
    .INPUT(filter, "T")
    .OPTIONAL_INPUT(bias, "T")
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_BUILT_IN(Conv2D)

}  // namespace ge
// clang-format on
