#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace {

domi::Status Parse(const google::protobuf::Message* source, ge::Operator& dest) {
  for (const auto& attribute : dynamic_cast<const ge::onnx::NodeProto&>(*source).attribute()) {
    if (attribute.name() == "factor") dest.SetAttr("factor", attribute.f());
  }
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("Scaled")
    .FrameworkType(domi::ONNX)
    .OriginOpType("test::1::Scaled")
    .ParseParamsFn(Parse);
