#include "parser/plugin/ir_to_graph.h"

#include <unordered_map>

#include "plugin/ge/convert.h"
#include "plugin/ge/operator_node.h"
#include "plugin/ge/registration.h"
#include "register/definition/declared_outputs.h"

namespace openatc {
namespace {

using ge::HandleAccess;

void ShowAttribute(GeOperator& op, const std::string& name, const Attribute& value) {
  if (value.kind() == AttrKind::kTensor) return op.hidden_attrs.Set(name, value);
  const Result<ge::AttrValue> shown = ToGe(value, PlainTypeOf(value.kind()));
  if (shown.ok()) {
    op.attrs.insert_or_assign(name, *shown);
  } else {
    op.hidden_attrs.Set(name, value);
  }
}

void AddPorts(std::vector<PortDef>& declared, std::vector<GePort>& ports, std::string_view stem,
              int count) {
  for (int i = 0; i < count; ++i) {
    declared.push_back({fmt::format("{}{}", stem, i), Arity::kOptional});
    ports.push_back({.name = declared.back().name, .declaration = i});
  }
}

// The built-in of GE that is lowered to just this node.
std::optional<ge::Operator> AsGeBuiltIn(const Node& node) {
  constexpr std::pair<std::string_view, const char*> kSameMeaning[] = {
      {"Add", "Add"},     {"Sub", "Sub"},        {"Mul", "Mul"}, {"Div", "RealDiv"},
      {"Max", "Maximum"}, {"Min", "Minimum"},    {"Pow", "Pow"}, {"Abs", "Abs"},
      {"Neg", "Neg"},     {"Sqrt", "Sqrt"},      {"Exp", "Exp"}, {"Relu", "Relu"},
      {"Tanh", "Tanh"},   {"Sigmoid", "Sigmoid"}};
  if (node.Is("LeakyRelu")) {
    return BuiltInGeCreators()
        .at("LeakyRelu")(ge::AscendString(node.name))
        .SetAttr("negative_slope", node.attrs.Float("alpha"));
  }
  for (const auto& [ours, theirs] : kSameMeaning) {
    if (!node.Is(ours) || !node.attrs.empty()) continue;
    const ge::Operator op = BuiltInGeCreators().at(theirs)(ge::AscendString(node.name));
    if (op.GetInputsSize() == node.num_inputs()) return op;
  }
  return std::nullopt;
}

Result<ge::Operator> ExposeNode(const Node& node) {
  // A node that declares its outputs may have no prototype.
  const bool is_declared = DeclaresOutputs(node.attrs);
  if (node.set() == OpSet::kCustom && !is_declared) return DecodeOperator(node);
  if (const std::optional<ge::Operator> built_in = AsGeBuiltIn(node)) return *built_in;
  const ge::Operator handle(node.name, std::string(is_declared ? "" : kIrTypePrefix) + node.op());
  GeOperator& op = *HandleAccess::Of(handle);
  op.is_ir_op = true;
  AddPorts(op.prototype.inputs, op.inputs, "x", node.num_inputs());
  AddPorts(op.prototype.outputs, op.outputs, "y", node.num_outputs());
  for (const auto& [name, value] : node.attrs) ShowAttribute(op, name, value);
  for (const Subgraph& subgraph : node.subgraphs) {
    ASSIGN_OR_RETURN(const ge::Graph shown, ExposeGraph(*subgraph.graph));
    op.prototype.graphs.push_back({subgraph.name});
    op.subgraphs[subgraph.name] = {[shown] { return shown; }};
  }
  return handle;
}

}  // namespace

Result<ge::Graph> ExposeGraph(const Graph& graph) {
  ge::Graph handle(graph.name);
  GeGraph& shown = HandleAccess::Of(handle);
  std::unordered_map<const Value*, GeOutput> makers;
  const auto add = [&](const ge::Operator& op, ArrayRef<Value*> values) {
    shown.ops.push_back(HandleAccess::Of(op));
    for (int i = 0; i < values.size(); ++i) {
      shown.ops.back()->outputs[i].desc = ToGeDesc(values[i]->type);
      makers[values[i]] = {shown.ops.back(), i};
    }
    return shown.ops.back();
  };
  const auto source = [&](const char* type, Value* value) {
    return add(BuiltInGeCreators().at(type)(ge::AscendString(value->name)), value);
  };
  for (Value* input : graph.inputs()) {
    const auto data = source("Data", input);
    data->attrs.emplace("index", shown.inputs.size());
    data->input_type = input->type;
    shown.inputs.push_back(data);
  }
  for (Value* constant : graph.constants()) {
    if (!constant->IsUnused())
      ShowAttribute(*source("Const", constant), "value", *constant->constant());
  }
  for (const Node& node : graph.nodes()) {
    ASSIGN_OR_RETURN(const ge::Operator exposed, ExposeNode(node));
    const auto op = add(exposed, node.outputs());
    op->origin = node.origin;
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) != nullptr) Connect(makers[node.input(i)], op, i);
    }
  }
  shown.net_output = add(ge::Operator("output", "NetOutput"), {});
  for (int i = 0; i < graph.outputs().size(); ++i) {
    shown.net_output->prototype.inputs.push_back({graph.output_name(i)});
    shown.net_output->inputs.push_back({.name = graph.output_name(i), .declaration = i});
    Connect(makers[graph.outputs()[i]], shown.net_output, i);
  }
  return handle;
}

}  // namespace openatc
