// --style=expansion: a parser plugin that replaces the node with built-in operators.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kExpansion = R"text(
// Replaces @TITLE@ with built-in operators, which all_ops.h declares.
@INCLUDES@

namespace {

domi::Status Parse(const google::protobuf::Message* source, ge::Operator& dest) {
  @COPY@

  std::vector<bool> has_input;
  for (const std::string& name : dynamic_cast<const ge::onnx::NodeProto&>(*source).input()) {
    has_input.push_back(!name.empty());
  }
  dest.SetAttr("has_input", has_input);
  return domi::SUCCESS;
}

domi::Status Expand(const ge::Operator& node, ge::Graph& graph) {
  @DEFAULTS@
  @ATTRIBUTES@
  std::vector<bool> has_input;
  node.GetAttr("has_input", has_input);

  // An input that the node leaves out is an operator that IsEmpty().
  std::vector<ge::Operator> inputs;
  const auto input = [&](size_t index) {
    if (index >= has_input.size() || !has_input[index]) return ge::Operator();
    inputs.push_back(ge::op::Data().set_attr_index(static_cast<int64_t>(index)));
    return inputs.back();
  };
  @INPUTS@

  // Each output is made like this: ge::op::Mul().set_input_x1(a).set_input_x2(b)
  @OUTPUTS@
  @ARITHMETIC@

  graph.SetInputs(inputs).SetOutputs(std::vector<ge::Operator>{@RESULTS@});
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(domi::ONNX)
    .OriginOpType(@ORIGINS@)
    .ParseParamsFn(Parse)
    .ParseOpToGraphFn(Expand);
)text";

File ExpansionFile(const OperatorSpec& op) {
  Lines attributes;
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    attributes.push_back(fmt::format("{0} {1}{2}{3};\nnode.GetAttr(\"{1}\", {1});", type.cpp,
                                     attr.name, type.zero.empty() ? "" : " = ", type.zero));
  }
  Lines inputs;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const Port& port = op.inputs[i];
    inputs.push_back(
        Wrap("// ", fmt::format("In the model, {} is {}.", port.First(), port.example)));
    inputs.push_back(
        port.arity != Arity::kDynamic
            ? fmt::format("const ge::Operator {} = input({});", port.name, i)
            : fmt::format("std::vector<ge::Operator> xs;\n"
                          "for (size_t i = {}; i < has_input.size(); ++i) xs.push_back(input(i));",
                          i));
  }
  Lines outputs;
  Lines results;
  for (const Port& port : op.outputs) {
    outputs.push_back("ge::Operator " + port.name + ";");
    results.push_back(port.name);
  }
  return CppFile(op, "expansion", Library::kParsers, "Expand", {"all_ops.h", "attribute_copier.h"},
                 kExpansion,
                 {{"COPY", CopyAttributes(op)},
                  {"DEFAULTS", DefaultsComment(op)},
                  {"ATTRIBUTES", Join(attributes)},
                  {"INPUTS", Join(inputs)},
                  {"OUTPUTS", Join(outputs)},
                  {"RESULTS", Join(results, ", ")},
                  {"ORIGINS", OriginList(op)}});
}

}  // namespace

Result<Files> ExpansionFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops) files.push_back(ExpansionFile(op));
  return files;
}

}  // namespace openatc::scaffold
