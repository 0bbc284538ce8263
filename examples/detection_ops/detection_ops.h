// Operators that detection models carry when they are exported for MMDeploy or TensorRT. Ports and
// attributes are named as those exporters write them.
#pragma once

#include "graph/operator_reg.h"

namespace ge {

// A convolution whose taps are moved by `offset` and weighted by `mask`. With G deform_groups and
// T taps, those are [batch, G * T * 2, height, width] (y before x) and [batch, G * T, height,
// width].
REG_OP(ModulatedDeformConv)
    .INPUT(x, TensorType({DT_FLOAT}))
    .INPUT(offset, TensorType({DT_FLOAT}))
    .INPUT(mask, TensorType({DT_FLOAT}))
    .INPUT(weight, TensorType({DT_FLOAT}))
    .OPTIONAL_INPUT(bias, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .ATTR(stride, ListInt, {1, 1})
    .ATTR(padding, ListInt, {0, 0})
    .ATTR(dilation, ListInt, {1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(deform_groups, Int, 1)
    .OP_END_FACTORY_REG(ModulatedDeformConv)

    // PyTorch's grid_sample, on images or volumes.
    //   interpolation_mode   0 linear, 1 nearest, 2 cubic
    //   padding_mode         0 zeros, 1 border, 2 reflection
    REG_OP(GridSampler)
    .INPUT(x, TensorType({DT_FLOAT}))
    .INPUT(grid, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .ATTR(interpolation_mode, Int, 0)
    .ATTR(padding_mode, Int, 0)
    .ATTR(align_corners, Int, 0)
    .OP_END_FACTORY_REG(GridSampler)

    // Non-maximum suppression with results of a fixed size, best first and padded with zeros.
    //   boxes              [batch, count, 4], or [batch, count, classes or 1, 4]
    //   scores             [batch, count, classes]
    //   box_coding         0 for corners, 1 for centre and size; the results are always corners
    //   score_activation   whether the scores go through a sigmoid first
    REG_OP(EfficientNms)
    .INPUT(boxes, TensorType({DT_FLOAT}))
    .INPUT(scores, TensorType({DT_FLOAT}))
    .OUTPUT(num_detections, TensorType({DT_INT32}))
    .OUTPUT(detection_boxes, TensorType({DT_FLOAT}))
    .OUTPUT(detection_scores, TensorType({DT_FLOAT}))
    .OUTPUT(detection_classes, TensorType({DT_INT32}))
    .REQUIRED_ATTR(score_threshold, Float)
    .REQUIRED_ATTR(iou_threshold, Float)
    .REQUIRED_ATTR(max_output_boxes, Int)
    .ATTR(background_class, Int, -1)
    .ATTR(box_coding, Int, 0)
    .ATTR(score_activation, Int, 0)
    .ATTR(class_agnostic, Int, 0)
    .ATTR(plugin_version, String, "1")
    .OP_END_FACTORY_REG(EfficientNms)

}  // namespace ge
