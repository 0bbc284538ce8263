// Parser plugins for Caffe layers, onto GE's built-in operators.
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace domi {
namespace {

// Reads a field of each kind, and fails unless all arrive.
Status ParseRamp(const ge::Operator& source, ge::Operator& target) {
  float slope = 0;
  bool is_negated = false;
  std::vector<int64_t> divisors;
  ge::AscendString mode;
  if (source.GetAttr("slope", slope) != ge::GRAPH_SUCCESS ||
      source.GetAttr("negate", is_negated) != ge::GRAPH_SUCCESS ||
      source.GetAttr("divide.by", divisors) != ge::GRAPH_SUCCESS ||
      source.GetAttr("mode", mode) != ge::GRAPH_SUCCESS || !(mode == "LEAKY")) {
    return FAILED;
  }
  for (const int64_t divisor : divisors) slope /= static_cast<float>(divisor);
  target.SetAttr("negative_slope", is_negated ? -slope : slope);
  return SUCCESS;
}

// The same, from the message. The slope is negated once more unless the names arrive too.
Status ParseRampMessage(const google::protobuf::Message* source, ge::Operator& target) {
  const auto* node = dynamic_cast<const ge::onnx::NodeProto*>(source);
  if (node == nullptr) return FAILED;
  const bool has_names = node->name() == "y" && node->op_type() == "MessageRamp" &&
                         node->input(0) == "x" && node->output(0) == "y";
  float slope = has_names ? 1 : -1;
  for (const auto& attr : node->attribute()) {
    if (attr.name() == "slope") slope *= attr.f();
    if (attr.name() == "negate" && attr.i() == 1) slope = -slope;
    if (attr.name() == "mode" && attr.s() != "LEAKY") return FAILED;
    for (const int64_t divisor : attr.ints()) slope /= static_cast<float>(divisor);
  }
  target.SetAttr("negative_slope", slope);
  return SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("LeakyRelu")
    .FrameworkType(CAFFE)
    .OriginOpType("MessageRamp")
    .ParseParamsFn(ParseRampMessage);

REGISTER_CUSTOM_OP("LeakyRelu")
    .FrameworkType(CAFFE)
    .OriginOpType("Ramp")
    .ParseParamsByOperatorFn(ParseRamp);

REGISTER_CUSTOM_OP("Muls").FrameworkType(CAFFE).OriginOpType("Gain").ParseParamsByOperatorFn(
    AutoMappingByOpFn);

REGISTER_CUSTOM_OP("Muls").FrameworkType(CAFFE).OriginOpType("Dropout");
REGISTER_CUSTOM_OP("Muls").FrameworkType(CAFFE).OriginOpType({"PriorBox", "Python"});
REGISTER_CUSTOM_OP("Sub").FrameworkType(CAFFE).OriginOpType("SubtractBlob");

}  // namespace domi
