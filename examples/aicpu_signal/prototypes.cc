// The operators' ports, attributes and shape rules.
#include "graph/operator_reg.h"

namespace ge {

// Smooths each row: y[t] = decay * y[t - 1] + (1 - decay) * x[t], from y[-1] = start.
REG_OP(SmoothRows)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(decay, Float)
    .ATTR(start, Float, 0.0)
    .OP_END_FACTORY_REG(SmoothRows)

        COMMON_INFER_FUNC_REG(SmoothRows, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

// The flat positions of the elements above a threshold.
REG_OP(FindAbove)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(positions, TensorType({DT_INT64}))
    .ATTR(threshold, Float, 0.0)
    .OP_END_FACTORY_REG(FindAbove)

    // Their number depends on the data. The range decides how much memory the kernel gets.
    IMPLEMT_INFERFUNC(FindAbove, InferFindAbove) {
  const Shape input = op.get_input_desc_x().GetShape();
  TensorDesc positions(Shape(UNKNOWN_SHAPE), FORMAT_ND, DT_INT64);
  positions.SetShapeRange({{0, input.GetDimNum() == 0 ? 1 : input.GetShapeSize()}});
  return op.update_output_desc_positions(positions);
}

INFER_FUNC_REG(FindAbove, InferFindAbove);

}  // namespace ge
