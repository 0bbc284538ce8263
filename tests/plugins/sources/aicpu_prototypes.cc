// The prototypes of aicpu_kernels.cc and, with -DPARSERS, their parser plugins instead.
#ifdef PARSERS
#include "register/register.h"

#define MAP(type) \
  REGISTER_CUSTOM_OP(#type).FrameworkType(domi::ONNX).OriginOpType("test::1::" #type)

MAP(Bytes);
MAP(Attributes);
MAP(Blocks);
MAP(Shards);
MAP(Fixed);
MAP(Ranged);
MAP(Unsized);
MAP(NoKernel);
MAP(NoPrototype);

#else
#include "graph/operator_reg.h"

namespace ge {

// A way to behave for each `mode`.
#define MODAL_OP(type)              \
  REG_OP(type)                      \
      .INPUT(x, TensorType::ALL())  \
      .OUTPUT(y, TensorType::ALL()) \
      .ATTR(mode, String, "")       \
      .OP_END_FACTORY_REG(type)
#define SAME_SHAPE_OP(type) \
  MODAL_OP(type) COMMON_INFER_FUNC_REG(type, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"))

SAME_SHAPE_OP(Bytes);
SAME_SHAPE_OP(Blocks);
SAME_SHAPE_OP(Shards);
SAME_SHAPE_OP(Fixed);
SAME_SHAPE_OP(NoKernel);
SAME_SHAPE_OP(NoParser);

MODAL_OP(Ranged)
IMPLEMT_COMMON_INFERFUNC(InferRanged) {
  TensorDesc y(Shape(UNKNOWN_SHAPE), FORMAT_ND, DT_FLOAT);
  y.SetShapeRange({{1, op.GetInputDescByName("x").GetShape().GetShapeSize()}});
  return op.UpdateOutputDesc("y", y);
}
COMMON_INFER_FUNC_REG(Ranged, InferRanged);

MODAL_OP(Unsized)
IMPLEMT_COMMON_INFERFUNC(InferUnsized) {
  return op.UpdateOutputDesc("y", TensorDesc(Shape(UNKNOWN_RANK), FORMAT_ND, DT_FLOAT));
}
COMMON_INFER_FUNC_REG(Unsized, InferUnsized);

REG_OP(Attributes)
    .INPUT(x, TensorType::ALL())
    .OPTIONAL_INPUT(absent, TensorType::ALL())
    .OUTPUT(text, TensorType({DT_UINT8}))
    .REQUIRED_ATTR(count, Int)
    .ATTR(scale, Float, 0.5)
    .ATTR(flag, Bool, true)
    .ATTR(type, Type, DT_INT64)
    .ATTR(word, String, "")
    .ATTR(words, ListString, {})
    .ATTR(scales, ListFloat, {})
    .ATTR(flags, ListBool, {true, false})
    .ATTR(rows, ListListInt, {{1, 2}, {3}})
    .REQUIRED_ATTR(table, Tensor)
    .OP_END_FACTORY_REG(Attributes)

}  // namespace ge
#endif
