// Pooling. `ksize` and `strides` follow `data_format`; `pads` is top, bottom, left, right, and
// counts where `padding_mode` is "CALCULATED", not "SAME" or "VALID".
#pragma once

#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(MaxPoolV3)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .OP_END_BUILT_IN(MaxPoolV3)

// `exclusive` leaves the padding out of the mean.
REG_OP(AvgPoolV2)
    .INPUT(x, "T")
    .OUTPUT(y, "T")
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .ATTR(exclusive, Bool, true)
    .OP_END_BUILT_IN(AvgPoolV2)

}  // namespace ge
// clang-format on
