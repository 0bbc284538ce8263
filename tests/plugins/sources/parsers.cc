// Parser plugins of each kind, for the operators of operators.cc and for GE's built-in ones.
#include <cstring>
#include <stdexcept>

#include "array_ops.h"
#include "elewise_calculation_ops.h"
#include "functional_ops.h"
#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

using namespace ge;

namespace domi {

// Without a callback, a node's attributes keep their names.
bool MapByName(const string& domain, const vector<AscendString>& types) {
  for (const AscendString& type : types) {
    const string origin = domain + "::1::" + type.GetString();
    const OpReceiver receiver(OpRegistrationData(type).FrameworkType(ONNX).OriginOpType(origin));
  }
  return true;
}

vector<AscendString> KnownTypes() {
  vector<AscendString> types;
  OperatorFactory::GetOpsTypeList(types);
  return types;
}

const bool kBuiltIns = MapByName("ge", KnownTypes());
const bool kOurs =
    MapByName("test", {"Probe", "Recompiled", "Rtc", "Positives", "OldIota", "NewIota", "Twice",
                       "Ports", "Increment", "Faulty", "Undeclared"});

REGISTER_CUSTOM_OP("Echo")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::Echo")
    .ParseParamsFn([](const Message*, Operator&) { return FAILED; })
    .ParseParamsByOperatorFn(AutoMappingByOpFn);

REGISTER_CUSTOM_OP("Echo").FrameworkType(ONNX).OriginOpType("test::1::Verbatim");

REGISTER_CUSTOM_OP("LeakyRelu")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::AutoMapped")
    .ParseParamsByOperatorFn(AutoMappingByOpFn);

// Writes what it can read of the node into the attribute that Echo returns.
Status DescribeNode(const google::protobuf::Message* source, Operator& dest) {
  const auto* node = dynamic_cast<const onnx::NodeProto*>(source);
  string text = node->name() + " " + node->op_type() + " " + node->input(0) + " " + dest.GetName();
  for (const auto& attr : node->attribute()) {
    if (attr.name() == "throw") throw std::runtime_error(attr.s());
    text += " " + attr.name() + "=";
    if (attr.type() == onnx::AttributeProto::FLOAT) text += to_string(attr.f());
    if (attr.type() == onnx::AttributeProto::INT) text += to_string(attr.i());
    for (const int64_t value : attr.ints()) text += to_string(value) + ",";
    for (const string& value : attr.strings()) text += value + ",";
    if (attr.has_t()) text += to_string(attr.t().dims(0)) + attr.t().raw_data();
    text += attr.s();
  }
  dest.SetAttr("attribute", text);
  return SUCCESS;
}
REGISTER_CUSTOM_OP("Echo")
    .FrameworkType(ONNX)
    .OriginOpType({"test::1::Describe", "test::3::Describe", "::22::Describe",
                   "::11::RoiExtractor"})
    .ParseParamsFn(DescribeNode);

Status ReadFactor(const google::protobuf::Message* source, Operator& dest) {
  dest.SetAttr("value", 1.0F);
  for (const auto& attr : dynamic_cast<const onnx::NodeProto&>(*source).attribute()) {
    if (attr.name() == "factor" && attr.type() == onnx::AttributeProto::FLOAT) {
      dest.SetAttr("value", attr.f());
    }
  }
  return SUCCESS;
}
REGISTER_CUSTOM_OP("Muls")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::ReadsFactor")
    .ParseParamsFn(ReadFactor);

// Derives an attribute from the JSON.
Status ReadJson(const Operator& source, Operator& dest) {
  string text;
  source.GetAttr("attribute", text);
  if (text.find("steep") != string::npos) dest.SetAttr("negative_slope", 0.5F);
  return SUCCESS;
}
REGISTER_CUSTOM_OP("LeakyRelu")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::ReadsJson")
    .ParseParamsByOperatorFn(ReadJson);

REGISTER_CUSTOM_OP("Sub")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::LastMinusFirst")
    .DelInputWithOriginalType(1, "test::1::LastMinusFirst")
    .InputReorderVector({1, 0});

// (a + 2 * b, a), with as many ports as the node has inputs and outputs.
Status CountPorts(const Operator& source, Operator& dest) {
  vector<string> names;
  Operator copy = source;
  source.GetAttr("input", names);
  copy.SetAttr("inputs", static_cast<int>(names.size())).SetAttr("outputs", 2);
  dest.SetAttr("original_type", source.GetOpType());
  return AutoMappingByOpFnDynamic(
      source, dest, {{kInput, "args", 4, "inputs", 6}, {kOutput, "output", 6, "outputs", 7}});
}
Status ExpandPair(const Operator& node, Graph& graph) {
  if (node.GetDynamicInputDesc("args", 1).GetDataType() != DT_FLOAT) return PARAM_INVALID;
  const float two = 2;
  const Tensor value(TensorDesc(Shape()), reinterpret_cast<const uint8_t*>(&two), sizeof(two));
  auto b = op::Data("b").set_attr_index(1);
  auto a = op::Data("a").set_attr_index(0);
  auto doubled = op::Mul().set_input_x1(b).set_input_x2(op::Const().set_attr_value(value));
  auto sum = op::Add().set_input_x1(a).set_input_x2(doubled);
  graph.SetInputs({b, a}).SetOutputs(vector<pair<Operator, vector<size_t>>>{{sum, {0}}, {a, {}}});
  return SUCCESS;
}
REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::Pair")
    .ParseParamsByOperatorFn(CountPorts)
    .ParseOpToGraphFn(ExpandPair);

// A chain of `length` Probes, or a graph with the named mistake.
Status ExpandChain(const Operator& node, Graph& graph) {
  int length = 0;
  string mistake;
  node.GetAttr("length", length);
  node.GetAttr("mistake", mistake);
  const Operator data = op::Data().set_attr_index(mistake == "index" ? 5 : 0);
  Operator last = data;
  for (int i = 0; i < length; ++i) {
    last = OperatorFactory::CreateOperator("", "Probe")
               .SetInput(mistake == "port" ? "z" : "x", last)
               .SetAttr("alpha", 2);
  }
  graph.SetInputs({data}).SetOutputs({last});
  return SUCCESS;
}
REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::Chain")
    .ParseOpToGraphFn(ExpandChain);

// Swaps the two captures of the else branch, and gives each LeakyRelu the slope 0.5.
Status EditBranch(const string& name, const Graph& graph) {
  for (GNode& node : graph.GetAllNodes()) {
    AscendString type;
    node.GetType(type);
    if (type == "LeakyRelu") node.SetAttr("negative_slope", 0.5F);
  }
  const bool swaps = name.find("else_branch") != string::npos;
  return AutoMappingSubgraphIndex(
      graph, [swaps](int32_t index) { return swaps ? 2 - index : index + 1; },
      [](int32_t index) { return index; });
}
REGISTER_CUSTOM_OP("If")
    .FrameworkType(ONNX)
    .OriginOpType("test::1::Choose")
    .ParseSubgraphPostFn(EditBranch);

}  // namespace domi
