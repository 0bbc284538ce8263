// Expands com.example::Swish, x * sigmoid(beta * x), into built-in operators. It needs no kernel.
#include "array_ops.h"
#include "elewise_calculation_ops.h"
#include "nonlinear_fuc_ops.h"
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

namespace {

constexpr char kOrigin[] = "com.example::1::Swish";

domi::Status ParseSwish(const google::protobuf::Message* source, ge::Operator& dest) {
  dest.SetAttr("original_type", kOrigin).SetAttr("beta", 1.0F);
  for (const auto& attribute : dynamic_cast<const ge::onnx::NodeProto*>(source)->attribute()) {
    if (attribute.name() != "beta") continue;
    if (attribute.type() != ge::onnx::AttributeProto::FLOAT) return domi::PARAM_INVALID;
    dest.SetAttr("beta", attribute.f());
  }
  return domi::SUCCESS;
}

domi::Status ExpandSwish(const ge::Operator& node, ge::Graph& graph) {
  float beta = 0;
  if (node.GetAttr("beta", beta) != ge::GRAPH_SUCCESS) return domi::FAILED;
  const auto x = ge::op::Data().set_attr_index(0);
  const auto scaled = ge::op::Muls().set_input_x(x).set_attr_value(beta);
  const auto gate = ge::op::Sigmoid().set_input_x(scaled);
  const auto y = ge::op::Mul().set_input_x1(x).set_input_x2(gate);
  graph.SetInputs({x}).SetOutputs({y});
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(domi::ONNX)
    .OriginOpType(kOrigin)
    .ParseParamsFn(ParseSwish)
    .ParseOpToGraphFn(ExpandSwish);
