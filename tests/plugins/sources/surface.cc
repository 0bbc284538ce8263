// Uses every spelling that the installed headers promise, and checks what a plugin can observe.
// It is built as a C++11 program, and prints each check that fails.
#include <cstdio>
#include <unordered_set>

#include "acl/acl_rtc.h"
#include "all_ops.h"
#include "ge/custom_op.h"
#include "proto/onnx/ge_onnx.pb.h"
#include "register/op_def_registry.h"
#include "register/register.h"

// clang-format off
namespace ge {
REG_OP(Everything)
    .INPUT(x, TensorType({DT_FLOAT, no such words}))
    .DYNAMIC_INPUT(more, "T")
    .OPTIONAL_INPUT(bias, TensorType::ALL())
    .OUTPUT(y, "T")
    .DYNAMIC_OUTPUT(rest, "Ts")
    .ATTR(count, Int, 3)
    .ATTR(ratio, Float, 0.5)
    .ATTR(flag, Bool, true)
    .ATTR(mode, String, "fast")
    .ATTR(label, AscendString, "tag")
    .ATTR(weights, Tensor, Tensor())
    .ATTR(dtype, Type, DT_INT8)
    .ATTR(group, NamedAttrs, NamedAttrs())
    .ATTR(sizes, ListInt, {1, 2})
    .ATTR(none, ListInt, {})
    .ATTR(scales, ListFloat, {1.5, 2})
    .ATTR(flags, ListBool, {true, false})
    .ATTR(modes, ListString, {"a", "b"})
    .ATTR(dtypes, ListType, {DT_FLOAT})
    .ATTR(rows, ListListInt, {{1}, {2, 3}})
    .REQUIRED_ATTR(labels, ListAscendString)
    .REQUIRED_ATTR(tensors, ListTensor)
    .REQUIRED_ATTR(groups, ListNamedAttrs)
    .REQUIRED_ATTR(value, Bytes)
    .GRAPH(body)
    .DYNAMIC_GRAPH(cases)
    .DATATYPE(T, TensorType::RealNumberType())
    .DATATYPE(Ts, ListTensorType(TensorType({DT_FLOAT})))
    .DATATYPE(P, Promote({"T", "Ts"}))
    .OP_END_FACTORY_REG(Everything)

IMPLEMT_INFERFUNC(Everything, Typed) { return op.update_output_desc_y(op.get_input_desc_x()); }
IMPLEMT_VERIFIER(Everything, Verify) { return GRAPH_SUCCESS; }
IMPLEMT_INFERFORMAT_FUNC(Everything, KeepFormat) { return GRAPH_SUCCESS; }
IMPLEMT_COMMON_INFERFUNC(Untyped) { return GRAPH_NOT_CHANGED; }
INFER_FUNC_REG(Everything, Typed);
VERIFY_FUNC_REG(Everything, Verify);
INFER_FORMAT_FUNC_REG(Everything, KeepFormat);
COMMON_INFER_FUNC_REG(Everything, Untyped);
COMMON_INFER_FUNC_REG(Everything, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
COMMON_INFER_FUNC_REG(Everything, BROADCAST_INFER("x", "bias", "y"));
}  // namespace ge
// clang-format on

using namespace ge;

namespace domi {
Status FromNode(const Message* source, Operator& dest) {
  const auto* node = reinterpret_cast<const ge::onnx::NodeProto*>(source);
  for (auto attr : node->attribute()) {  // NOLINT(performance-for-range-copy)
    if (attr.type() == ge::onnx::AttributeProto::INTS) dest.SetAttr(attr.name(), attr.ints(0));
    if (attr.type() == ge::onnx::AttributeProto_AttributeType_STRING) dest.SetAttr("s", attr.s());
  }
  return SUCCESS;
}
Status PostByString(const string& /*name*/, const Graph& /*graph*/) { return SUCCESS; }
Status PostByAscendString(const AscendString& /*name*/, const Graph& /*graph*/) { return SUCCESS; }
Status Fuse(const vector<const Message*> /*nodes*/, Operator& /*dest*/) { return FAILED; }
Status FuseByOp(const vector<Operator>& /*nodes*/, Operator& /*dest*/) { return PARAM_INVALID; }

REGISTER_CUSTOM_OP(string("Everything"))
    .FrameworkType(ONNX)
    .OriginOpType("a::1::A")
    .OriginOpType(string("a::2::A"))
    .OriginOpType({"a::3::A", "a::4::A"})
    .OriginOpType({AscendString("a::5::A"), AscendString("a::6::A")})
    .OriginOpType({AscendString("a::7::A")})
    .OriginOpType(vector<string>{"a::8::A"})
    .ParseParamsFn(FromNode)
    .ParseParamsFn(AutoMappingFn)
    .ParseParamsByOperatorFn(AutoMappingByOpFn)
    .ParseSubgraphPostFn(PostByString)
    .ParseSubgraphPostFn(PostByAscendString)
    .FusionParseParamsFn(Fuse)
    .FusionParseParamsFn(FuseByOp)
    .DelInputWithCond(1, "flag", true)
    .DelInputWithOriginalType(2, "A")
    .InputReorderVector({1, 0})
    .ImplyType(ImplyType::TVM);
}  // namespace domi

namespace ops {
struct Classy : OpDef {
  explicit Classy(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({DT_FLOAT}).Format({FORMAT_ND}).AutoContiguous();
    Output("y").ParamType(REQUIRED).DataType({DT_FLOAT}).UnknownShapeFormat({FORMAT_ND});
    Attr("k").AttrType(OPTIONAL).Int(7);
    AICore().AddConfig("ascend910b");
  }
};
OP_ADD(Classy);
}  // namespace ops

namespace {

int failures = 0;
#define EXPECT(...) \
  if (!(__VA_ARGS__)) failures += std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__) > 0

template <typename T>
bool Holds(const Operator& op, const char* name, const T& expected) {
  T value = T();
  return op.GetAttr(name, value) == GRAPH_SUCCESS && value == expected;
}

void CheckAttributes() {
  op::Everything op("node");
  EXPECT(op.get_attr_count() == 3 && op.get_attr_ratio() == 0.5F && op.get_attr_flag());
  EXPECT(op.get_attr_modes() == vector<string>({"a", "b"}) && op.get_attr_none().empty());
  EXPECT(op.get_attr_rows() == vector<vector<int64_t>>({{1}, {2, 3}}));
  EXPECT(op.get_attr_dtype() == DT_INT8 && op::Everything::name_attr_mode() == "mode");
  AscendString text;
  EXPECT(op.set_attr_mode("slow").get_attr_mode(text) == GRAPH_SUCCESS && text == "slow");
  EXPECT(op.set_attr_mode(AscendString("x")).set_attr_sizes({4}).get_attr_mode() == "x");

  Operator copy = op;
  copy.SetAttr("i", 1).SetAttr(string("u"), 2U).SetAttr("l", {1, 2}).SetAttr("one", {5});
  copy.SetAttr("s", string("a\0b", 3)).SetAttr("t", DT_BOOL).SetAttr("b", false);
  copy.SetAttr("empty", vector<float>()).SetAttr("big", int64_t{1} << 40);
  EXPECT(Holds(op, "i", int64_t{1}) && Holds(op, "u", 2) && Holds(op, "t", DT_BOOL));
  EXPECT(Holds(op, "l", vector<int32_t>{1, 2}) && Holds(op, "one", vector<int64_t>{5}));
  EXPECT(Holds(op, "s", string("a\0b", 3)) && Holds(op, "b", false));
  EXPECT(Holds(op, "empty", vector<int64_t>()));
  EXPECT(!Holds(op, "i", 1.0F) && !Holds(op, "big", 0) && !Holds(op, "value", vector<uint8_t>()));
  EXPECT(Holds(OperatorFactory::CreateOperator("c", "Classy"), "k", 7));
  EXPECT(OperatorFactory::CreateOperator("r", "Relu").GetInputsSize() == 1);
  EXPECT(OperatorFactory::CreateOperator("n", "Nothing").IsEmpty());
}

void CheckPorts() {
  op::Everything op;
  EXPECT(op.GetInputsSize() == 2 && op.GetDynamicInputNum("more") == 0);
  const TensorDesc desc(Shape({2, 3}), FORMAT_NCHW, DT_INT32);
  op.create_dynamic_input_more(2).update_dynamic_input_desc_more(0, desc);
  EXPECT(op.GetInputDesc(2).GetDataType() == DT_INT32 && op.GetDynamicInputNum("more") == 2);
  op.create_dynamic_input_byindex_more(1, 1).update_dynamic_input_desc_more(0, desc);
  EXPECT(op.GetInputDesc(1).GetFormat() == FORMAT_NCHW);
  EXPECT(op.GetInputDescByName("more0").GetShape().GetShapeSize() == 6);
  EXPECT(op.UpdateInputDesc("nowhere", desc) == GRAPH_FAILED);
  TensorDesc changed = desc;
  changed.SetDataType(DT_INT8);
  EXPECT(desc.GetDataType() == DT_INT32 && op.TryGetInputDesc("bias", changed) == GRAPH_FAILED);
  op.create_dynamic_subgraph_cases(1).set_dynamic_subgraph_builder_cases(0,
                                                                         [] { return Graph("g"); });
  EXPECT(op.get_dynamic_subgraph_cases(0).GetName() == "g" && !op.get_subgraph_builder_body());
}

void CheckValues() {
  EXPECT(Shape().GetShapeSize() == 0 && Shape({2, -1}).GetShapeSize() == -1);
  EXPECT(Shape(UNKNOWN_RANK).GetDimNum() == 0 && Shape({2, 3}).GetDim(2) == 0);
  EXPECT(gert::Shape().GetShapeSize() == 1 && gert::Shape({2, 3}).GetShapeSize() == 6);
  EXPECT(gert::StorageShape({1, 2}, {2}).GetOriginShape() == gert::Shape({1, 2}));
  EXPECT(GetSizeByDataType(DT_BF16) == 2 && GetSizeByDataType(DT_STRING) == -1);
  EXPECT(std::unordered_set<AscendString>({"a", "a", "b"}).size() == 2);
  EXPECT(ge::onnx::NodeProto().attribute_size() == 0 &&
         ge::onnx::AttributeProto().t().name().empty());
}

void CheckGraph() {
  auto data = op::Data("data").set_attr_index(0);
  const uint8_t byte = 9;
  auto nine =
      op::Const("nine").set_attr_value(Tensor(TensorDesc(Shape(), FORMAT_ND, DT_UINT8), &byte, 1));
  auto sum = op::Add("sum").set_input_x1(data).set_input_x2_by_name(nine, "y");
  Graph graph("graph");
  graph.SetInputs({data}).SetOutputs({sum});
  graph.SetOutputs(vector<pair<Operator, vector<size_t>>>{{sum, {0}}});
  graph.SetOutputs(vector<pair<Operator, AscendString>>{{sum, "y"}});
  vector<GNode> nodes = graph.GetAllNodes();
  EXPECT(nodes.size() == 3);
  GNode source = nodes[0];
  GNode add = *source.GetOutDataNodesAndPortIndexs(0).at(0).first;
  Tensor constant;
  EXPECT(add.GetInputConstData(1, constant) == GRAPH_SUCCESS && constant.GetData()[0] == 9);
  EXPECT(add.GetInputConstData(0, constant) == GRAPH_FAILED);

  GNode relu = graph.AddNodeByOp(op::Relu("relu"));
  EXPECT(graph.AddDataEdge(relu, 0, add, 0) == GRAPH_FAILED);
  EXPECT(graph.RemoveEdge(source, 0, add, 0) == GRAPH_SUCCESS);
  EXPECT(graph.AddDataEdge(relu, 0, add, 0) == GRAPH_SUCCESS);
  EXPECT(source.GetOutDataNodesAndPortIndexs(0).empty());
  EXPECT(graph.RemoveNode(relu) == GRAPH_SUCCESS && !add.GetInDataNodesAndPortIndexs(0).first);
  Operator found;
  EXPECT(graph.FindOpByName("relu", found) == GRAPH_FAILED);
  EXPECT(graph.FindOpByName("nine", found) == GRAPH_SUCCESS && found.GetOpType() == "Const");
}

void CheckRtcArguments() {
  aclrtcProg prog = nullptr;
  aclrtBinHandle binary = nullptr;
  size_t size = 0;
  EXPECT(aclrtcCreateProg(&prog, nullptr, "k", 0, nullptr, nullptr) == ACL_ERROR_INVALID_PARAM);
  EXPECT(aclrtcCreateProg(&prog, "", "k", 0, nullptr, nullptr) == ACL_SUCCESS);
  EXPECT(aclrtcGetBinDataSize(prog, &size) == ACL_ERROR_FAILURE);
  aclrtcProg stale = prog;
  EXPECT(aclrtcDestroyProg(&prog) == ACL_SUCCESS && prog == nullptr);
  EXPECT(aclrtcGetCompileLogSize(stale, &size) == ACL_ERROR_INVALID_PARAM);
  EXPECT(aclrtBinaryLoadFromData("junk", 4, nullptr, &binary) == ACL_ERROR_INVALID_PARAM);
  EXPECT(aclrtBinaryUnLoad(&size) == ACL_ERROR_INVALID_PARAM);
}

}  // namespace

int main() {
  CheckAttributes();
  CheckPorts();
  CheckValues();
  CheckGraph();
  CheckRtcArguments();
  return failures;
}
