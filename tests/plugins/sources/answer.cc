// A whole package in one library, whose operator gives ANSWER. It takes over ONNX's Neg at opset
// 13. With EXTRA_INPUT its prototype is another, and with MISSING_SYMBOL it cannot load.
// NO_CLASS and NO_PROTOTYPE leave those out, and REFUSED_CLASS is for a device that does not exist.
// NO_PARSER leaves out the parser plugin.
#include "graph/custom_op.h"
#include "graph/operator_reg.h"
#include "register/register.h"

// clang-format off
namespace ge {
#ifndef NO_PROTOTYPE
REG_OP(Answer)
    .INPUT(x, "T")
#ifdef EXTRA_INPUT
    .OPTIONAL_INPUT(extra, "T")
#endif
    .OUTPUT(y, "T")
    .OP_END_FACTORY_REG(Answer)
#endif
}  // namespace ge
// clang-format on

#ifdef MISSING_SYMBOL
int NotDefinedAnywhere();
#define ANSWER NotDefinedAnywhere()
#endif
#ifndef ANSWER
#define ANSWER 1
#endif

// Not file-local, so that two packages define the same symbols, and in one of our own namespaces.
namespace ge {
struct Answer : ge::EagerExecuteOp {
  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    static float answer = ANSWER;
    *context->MallocOutputTensor(0, {}, {}, ge::DT_FLOAT)->GetData<float>() = answer;
    return ge::GRAPH_SUCCESS;
  }
};
#ifdef REFUSED_CLASS
REG_DEVICE_OP(Answer, "tpu", Answer);
#elif !defined(NO_CLASS)
REG_AUTO_MAPPING_OP(Answer);
#endif
}  // namespace ge

#ifndef NO_PARSER
REGISTER_CUSTOM_OP("Answer")
    .FrameworkType(domi::ONNX)
    .OriginOpType({"test::1::Answer", "::13::Neg"});
#endif
