// y = max(a + b, 0), for floats of one shape. It needs no parser plugin: the pass makes its nodes.
#include <algorithm>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"

// clang-format off
namespace ge {

REG_OP(AddRelu)
    .INPUT(a, TensorType({DT_FLOAT}))
    .INPUT(b, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .OP_END_FACTORY_REG(AddRelu)

}  // namespace ge
// clang-format on

namespace {

class AddRelu : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    return context->SetOutputDataType(0, ge::DT_FLOAT);
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    const gert::Tensor* a = context->GetInputTensor(0);
    const gert::Tensor* b = context->GetInputTensor(1);
    if (a->GetShapeSize() != b->GetShapeSize()) return ge::GRAPH_PARAM_INVALID;
    gert::Tensor* y = context->MallocOutputTensor(0, a->GetShape(), a->GetFormat(), ge::DT_FLOAT);
    if (y == nullptr) return ge::GRAPH_FAILED;
    std::transform(a->GetData<float>(), a->GetData<float>() + a->GetShapeSize(),
                   b->GetData<float>(), y->GetData<float>(),
                   [](float left, float right) { return std::max(left + right, 0.0F); });
    return ge::GRAPH_SUCCESS;
  }
};

REG_AUTO_MAPPING_OP(AddRelu);

}  // namespace
