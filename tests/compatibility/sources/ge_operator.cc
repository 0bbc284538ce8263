// Execute knows the factor only from the bytes that Serialize wrote.
#include <cstring>
#include <vector>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"

// clang-format off
namespace ge {
REG_OP(Scaled)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(factor, Float)
    .OP_END_FACTORY_REG(Scaled)
}  // namespace ge
// clang-format on

namespace {

class Scaled : public ge::EagerExecuteOp,
               public ge::ShapeInferOp,
               public ge::CompilableOp,
               public ge::PortableOp,
               public ge::ArgsUpdater {
 public:
  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    return context->SetOutputDataType(0, context->GetInputDataType(0));
  }
  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus Compile(gert::OpCompileContext* context) override {
    compiled_ = *context->GetAttrs()->GetAttrPointer<float>(0);
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes.resize(sizeof(compiled_));
    std::memcpy(bytes.data(), &compiled_, sizeof(compiled_));
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    if (bytes.size() != sizeof(loaded_)) return ge::GRAPH_FAILED;
    std::memcpy(&loaded_, bytes.data(), sizeof(loaded_));
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus UpdateHostArgs(gert::UpdateArgsContext* context) override {
    x_ = context->GetInputTensor(0)->GetData<float>();
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    const gert::Tensor* x = context->GetInputTensor(0);
    gert::Tensor* y = context->MallocOutputTensor(0, x->GetShape(), x->GetFormat(), ge::DT_FLOAT);
    for (int64_t i = 0; i < x->GetShapeSize(); ++i) y->GetData<float>()[i] = loaded_ * x_[i];
    return ge::GRAPH_SUCCESS;
  }

 private:
  float compiled_ = 0;
  float loaded_ = 0;
  const float* x_ = nullptr;
};

REG_AUTO_MAPPING_OP(Scaled);

}  // namespace
