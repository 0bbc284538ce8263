// REG_OP and its rules, for a GE class or an AI CPU kernel.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kPrototype = R"text(
// The ports, attributes and rules of @TITLE@.
@INCLUDES@

// clang-format off
namespace ge {
@DEFAULTS@
REG_OP(@NAME@)
    @CLAUSES@
    .OP_END_FACTORY_REG(@NAME@)
}  // namespace ge
// clang-format on

namespace {

@CHECK_TYPE@
ge::graphStatus InferDataType(gert::InferDataTypeContext* context) {
  @TYPES@
  return ge::GRAPH_SUCCESS;
}

// A free dim is -1. A dim that is set to -1 is left for the kernel to decide.
ge::graphStatus InferShape(gert::InferShapeContext* context) {
  @SHAPES@
  return ge::GRAPH_SUCCESS;
}

}  // namespace

IMPL_OP(@NAME@).InferShape(InferShape).InferDataType(InferDataType);
)text";

constexpr std::string_view kCheckType = R"text(
// The lists in REG_OP only lead to warnings, and the kernel relies on the types.
void CheckType(const gert::InferDataTypeContext* context, size_t port,
               const std::vector<ge::DataType>& allowed) {
  for (size_t i = 0; const gert::Tensor* input = context->GetDynamicInputTensor(port, i); ++i) {
    bool is_allowed = false;
    for (const ge::DataType type : allowed) is_allowed |= type == input->GetDataType();
    if (is_allowed) continue;
    throw std::logic_error("no kernel takes the element type of input " + std::to_string(port));
  }
}
)text";

std::string TypeList(const Port& port, std::string_view prefix) {
  Lines names;
  for (const DType dtype : port.dtypes)
    names.push_back(fmt::format("{}{}", prefix, Spell(dtype).ge));
  return Join(names, ", ");
}

std::string Clauses(const OperatorSpec& op) {
  constexpr std::string_view kInputs[] = {"INPUT", "OPTIONAL_INPUT", "DYNAMIC_INPUT"};
  Lines lines;
  const auto add_port = [&](std::string_view clause, const Port& port) {
    lines.push_back(
        fmt::format(".{}({}, TensorType({{{}}}))", clause, port.name, TypeList(port, "DT_")));
  };
  for (const Port& port : op.inputs) add_port(kInputs[static_cast<int>(port.arity)], port);
  for (const Port& port : op.outputs) add_port("OUTPUT", port);
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    const std::string_view empty = attr.type == AttrType::kString ? "\"\"" : "{}";
    if (attr.is_required) {
      lines.push_back(fmt::format(".REQUIRED_ATTR({}, {})", attr.name, type.ge));
    } else if (attr.type == AttrType::kTensor) {
      lines.push_back(
          fmt::format("// The tensor {} has no default, so it is not declared.", attr.name));
    } else {
      lines.push_back(fmt::format(".ATTR({}, {}, {})", attr.name, type.ge,
                                  type.zero.empty() ? empty : type.zero));
    }
  }
  return Join(lines);
}

std::string TypeRule(const OperatorSpec& op) {
  Lines lines;
  if (op.t_input) {
    lines.push_back(fmt::format("const ge::DataType type = context->GetRequiredInputDataType({});",
                                *op.t_input));
  }
  for (int i = 0; i < op.inputs.size(); ++i) {
    const Port& port = op.inputs[i];
    if (!port.follows_t || i == op.t_input) {
      lines.push_back(fmt::format("CheckType(context, {}, {{{}}});", i, TypeList(port, "ge::DT_")));
    }
    if (port.follows_t && (i != op.t_input || port.arity == Arity::kDynamic)) {
      lines.push_back(fmt::format("CheckType(context, {}, {{type}});", i));
    }
  }
  for (int i = 0; i < op.outputs.size(); ++i) {
    const Port& port = op.outputs[i];
    lines.push_back(fmt::format("context->SetOutputDataType({}, {});", i,
                                port.follows_t ? "type" : TypeList(port, "ge::DT_")));
  }
  return Join(lines);
}

bool IsRead(const OperatorSpec& op, DimRule::Kind kind, int index) {
  return llvm::any_of(op.outputs, [&](const Port& output) {
    return llvm::any_of(output.dims,
                        [&](auto& dim) { return dim.kind == kind && dim.index == index; });
  });
}

std::string ShapeRule(const OperatorSpec& op) {
  Lines lines;
  for (int i = 0; i < op.inputs.size(); ++i) {
    if (!IsRead(op, DimRule::Kind::kInput, i)) continue;
    lines.push_back(
        fmt::format("const gert::Shape& x{0} = *context->GetRequiredInputShape({0});", i));
    lines.push_back(fmt::format(
        "if (x{0}.GetDimNum() != {1}) throw std::logic_error(\"input {0} must have rank {1}\");", i,
        op.inputs[i].rank));
  }
  for (int i = 0; i < op.attrs.size(); ++i) {
    if (!IsRead(op, DimRule::Kind::kAttribute, i)) continue;
    lines.push_back(fmt::format("const int64_t {0} = *context->GetAttrs()->GetInt(\"{0}\");",
                                op.attrs[i].name));
  }
  for (int i = 0; i < op.outputs.size(); ++i) {
    const Port& port = op.outputs[i];
    lines.push_back(Wrap("// ", port.remark));
    lines.push_back(
        fmt::format("*context->GetOutputShape({}) = {};", i,
                    port.same_as ? fmt::format("*context->GetRequiredInputShape({})", *port.same_as)
                                 : "{" + DimList(op, port, "x{0}[{1}]", "{}", "-1") + "}"));
  }
  return Join(lines);
}

}  // namespace

File PrototypeFile(const OperatorSpec& op) {
  return CppFile(op, "proto", Library::kPrototypes, "",
                 {"graph/operator_reg.h", "register/op_impl_registry.h"}, kPrototype,
                 {{"DEFAULTS", DefaultsComment(op)},
                  {"CLAUSES", Clauses(op)},
                  {"CHECK_TYPE", op.inputs.empty() ? "" : Fill(kCheckType, {})},
                  {"TYPES", TypeRule(op)},
                  {"SHAPES", ShapeRule(op)}});
}

}  // namespace openatc::scaffold
