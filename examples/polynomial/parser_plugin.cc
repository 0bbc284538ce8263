// Maps the ONNX node com.example::Polynomial onto the GE operator. Only atc loads this.
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace {

domi::Status ParsePolynomial(const google::protobuf::Message* source, ge::Operator& dest) {
  const auto* node = dynamic_cast<const ge::onnx::NodeProto*>(source);
  for (const ge::onnx::AttributeProto& attribute : node->attribute()) {
    if (attribute.name() != "coefficients") continue;
    if (attribute.type() != ge::onnx::AttributeProto::FLOATS) return domi::PARAM_INVALID;
    dest.SetAttr("coefficients",
                 std::vector<float>(attribute.floats().begin(), attribute.floats().end()));
  }
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("Polynomial")
    .FrameworkType(domi::ONNX)
    .OriginOpType("com.example::1::Polynomial")
    .ParseParamsFn(ParsePolynomial);
