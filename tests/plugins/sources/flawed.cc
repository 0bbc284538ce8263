// y = alpha * x, with the flaw that an attribute names.
#include <cstring>
#include <string>
#include <vector>

#include "graph/custom_op.h"
#include "graph/operator_reg.h"

// clang-format off
namespace ge {
REG_OP(Flawed).INPUT(x, "T").OUTPUT(y, "T").ATTR(alpha, Float, 2).ATTR(flaw, String, "")
    .OP_END_FACTORY_REG(Flawed)
}  // namespace ge
// clang-format on

namespace {

using ge::graphStatus;

class Flawed : public ge::EagerExecuteOp,
               public ge::ShapeInferOp,
               public ge::CompilableOp,
               public ge::PortableOp {
 public:
  graphStatus InferShape(gert::InferShapeContext* c) override {
    const std::string flaw = c->GetAttrs()->GetStr(1);
    gert::Shape& shape = *c->GetOutputShape(0) = *c->GetInputShape(0);
    if (flaw == "rule" || (flaw == "free" && shape.GetDim(0) < 0)) shape.AppendDim(2);
    return ge::GRAPH_SUCCESS;
  }
  graphStatus InferDataType(gert::InferDataTypeContext* c) override {
    return c->SetOutputDataType(0, ge::DT_FLOAT);
  }
  graphStatus Compile(gert::OpCompileContext* c) override {
    alpha_ = *c->GetAttrs()->GetFloat(0);
    forgets_ = std::strcmp(c->GetAttrs()->GetStr(1), "forget") == 0;
    return ge::GRAPH_SUCCESS;
  }
  graphStatus Serialize(std::vector<uint8_t>& bytes) override {
    bytes.resize(sizeof(alpha_));
    if (!forgets_) std::memcpy(bytes.data(), &alpha_, sizeof(alpha_));
    return ge::GRAPH_SUCCESS;
  }
  graphStatus Deserialize(const std::vector<uint8_t>& bytes) override {
    std::memcpy(&alpha_, bytes.data(), sizeof(alpha_));
    return ge::GRAPH_SUCCESS;
  }

  graphStatus Execute(gert::EagerOpExecutionContext* c) override {
    const std::string flaw = c->GetAttrs()->GetStr(1);
    const gert::Tensor* input = c->GetInputTensor(0);
    gert::Tensor* output = c->MallocOutputTensor(0, input->GetShape(), {}, ge::DT_FLOAT);
    if (output == nullptr) return ge::GRAPH_FAILED;
    auto* x = const_cast<float*>(input->GetData<float>());
    auto* y = output->GetData<float>();
    const int64_t size = input->GetShapeSize();
    for (int64_t i = 0; i < size - (flaw == "short" ? 1 : 0); ++i) {
      y[i] = alpha_ * x[i] + (flaw == "accumulate" ? y[i] : 0);
    }
    if (flaw == "past") y[size] = 0;
    if (flaw == "far") y[size + 5000] = 0;
    if (flaw == "before") y[-1] = 0;
    if (flaw == "input") x[1] = 0;
    if (flaw == "read") y[0] = x[size];
    if (flaw == "workspace") static_cast<float*>(c->MallocWorkSpace(8))[2] = 0;
    if (flaw == "null") y[0] = *static_cast<float*>(c->MallocWorkSpace(SIZE_MAX));
    if (flaw == "count") y[0] = static_cast<float>(++runs_);
    return ge::GRAPH_SUCCESS;
  }

 private:
  static int runs_;
  float alpha_ = 0;
  bool forgets_ = false;
};
int Flawed::runs_ = 0;
REG_AUTO_MAPPING_OP(Flawed);

}  // namespace
