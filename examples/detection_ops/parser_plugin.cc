// Maps the exporters' nodes onto the package's operators, whose attributes have the same names.
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace {

domi::Status CopyAttributes(const google::protobuf::Message* source, ge::Operator& dest) {
  using Attribute = ge::onnx::AttributeProto;
  const auto* node = dynamic_cast<const ge::onnx::NodeProto*>(source);
  for (const Attribute& attribute : node->attribute()) {
    switch (attribute.type()) {
      case Attribute::INT:
        dest.SetAttr(attribute.name(), attribute.i());
        break;
      case Attribute::FLOAT:
        dest.SetAttr(attribute.name(), attribute.f());
        break;
      case Attribute::STRING:
        dest.SetAttr(attribute.name(), attribute.s());
        break;
      case Attribute::INTS:
        dest.SetAttr(attribute.name(),
                     std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end()));
        break;
      default:
        return domi::PARAM_INVALID;
    }
  }
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("ModulatedDeformConv")
    .FrameworkType(domi::ONNX)
    .OriginOpType("mmdeploy::1::MMCVModulatedDeformConv2d")
    .ParseParamsFn(CopyAttributes);

REGISTER_CUSTOM_OP("GridSampler")
    .FrameworkType(domi::ONNX)
    .OriginOpType("mmdeploy::1::grid_sampler")
    .ParseParamsFn(CopyAttributes);

REGISTER_CUSTOM_OP("EfficientNms")
    .FrameworkType(domi::ONNX)
    .OriginOpType("TRT::1::EfficientNMS_TRT")
    .ParseParamsFn(CopyAttributes);
