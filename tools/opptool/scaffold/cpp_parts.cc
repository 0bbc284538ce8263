#include "tools/opptool/scaffold/cpp_parts.h"

#include <algorithm>
#include <set>

#include "base/quote.h"

namespace openatc::scaffold {
namespace {

constexpr TypeSpelling kTypes[] = {
    {DType::kF32, "float", "FLOAT", "Float32", "FLOAT", "FLOAT", "float", "float32"},
    {DType::kF64, "double", "DOUBLE", "Float64", "FLOAT64", "DOUBLE", "double", "float64"},
    {DType::kF16, "openatc::Half", "FLOAT16", "Float16", "FLOAT16", "HALF", "half", "float16"},
    {DType::kBF16, "openatc::BrainFloat", "BF16", "", "", "BFLOAT16", "bfloat16", "bfloat16"},
    {DType::kI8, "int8_t", "INT8", "Int8", "INT8", "INT8", "int8", "int8"},
    {DType::kI16, "int16_t", "INT16", "Int16", "INT16", "INT16", "int16", "int16"},
    {DType::kI32, "int32_t", "INT32", "Int32", "INT32", "INT32", "int32", "int32"},
    {DType::kI64, "int64_t", "INT64", "Int64", "INT64", "INT64", "int64", "int64"},
    {DType::kU8, "uint8_t", "UINT8", "UInt8", "UINT8", "UINT8", "uint8", "uint8"},
    {DType::kU16, "uint16_t", "UINT16", "UInt16", "UINT16", "UINT16", "uint16", "uint16"},
    {DType::kU32, "uint32_t", "UINT32", "UInt32", "UINT32", "UINT32", "uint32", "uint32"},
    {DType::kU64, "uint64_t", "UINT64", "UInt64", "UINT64", "UINT64", "uint64", "uint64"},
    {DType::kBool, "bool", "BOOL", "Bool", "BOOL", "BOOL", "bool", "bool"},
    {DType::kC64, "std::complex<float>", "COMPLEX64", "", "", "COMPLEX64", "complex64",
     "complex64"},
    {DType::kC128, "std::complex<double>", "COMPLEX128", "", "", "COMPLEX128", "complex128",
     "complex128"},
};

// In the order of AttrType.
constexpr AttrSpelling kAttrTypes[] = {
    {"int64_t", "Int", "0", "INT64", "int", "int", "0"},
    {"float", "Float", "0", "FLOAT", "float", "float", "0.0"},
    {"std::string", "String", "", "STRING", "string", "str", "\"\""},
    {"ge::Tensor", "Tensor", "", "", "", "Any", "None"},
    {"std::vector<int64_t>", "ListInt", "", "INT_VEC", "list(int)", "Sequence[int]", "()"},
    {"std::vector<float>", "ListFloat", "", "FLOAT_VEC", "list(float)", "Sequence[float]", "()"},
    {"std::vector<std::string>", "ListString", "", "STRING_VEC", "list(string)", "Sequence[str]",
     "()"},
    {"bool", "Bool", "false", "BOOL", "bool", "bool", "False"},
};

// Empty for a port whose type varies by itself.
std::string_view ElementType(const Port& port) {
  if (port.follows_t) return "T";
  return port.dtypes.size() == 1 ? Spell(port.dtypes[0]).cpp : "";
}

std::string Describe(const Port& port) {
  Lines types;
  for (const DType dtype : port.dtypes) types.emplace_back(NameOf(dtype));
  return Wrap(
      "// ",
      fmt::format(
          "In the model, {} is {}{}.{}", port.First(), port.example,
          types.size() > 1 ? ", or else of " + Join({types.begin() + 1, types.end()}, " or ") : "",
          port.arity == Arity::kOptional ? " Null if it is left out." : ""));
}

void DeclareInput(const Port& port, size_t index, const Dialect& dialect, Lines& lines) {
  const std::string_view type = ElementType(port);
  const auto spell = [&](std::string_view pattern, auto position, const std::string& variable) {
    return fmt::format(fmt::runtime(pattern), position, variable, type, "i");
  };
  lines.push_back(Describe(port));
  if (port.arity != Arity::kDynamic) {
    const bool is_optional = port.arity == Arity::kOptional;
    const std::string data = spell(dialect.input_data, index, port.name);
    lines.push_back(
        fmt::format("const {}* {} = {};", dialect.tensor, port.name,
                    spell(is_optional ? dialect.optional_input : dialect.input, index, "")));
    if (type.empty()) return;
    lines.push_back(fmt::format("const auto* {}_data = {};", port.name,
                                is_optional ? port.name + " ? " + data + " : nullptr" : data));
    return;
  }
  lines.push_back(fmt::format("std::vector<const {}*> xs;", dialect.tensor));
  if (!type.empty()) lines.push_back(fmt::format("std::vector<const {}*> xs_data;", type));
  const bool counts_in_port = !dialect.variadic_input.empty();
  lines.push_back(fmt::format("for ({} i = {}; i < {}; ++i) {{", dialect.index,
                              counts_in_port ? 0 : index, spell(dialect.num_inputs, index, "")));
  lines.push_back(fmt::format("  xs.push_back({});", counts_in_port
                                                         ? spell(dialect.variadic_input, index, "")
                                                         : spell(dialect.input, "i", "")));
  if (!type.empty()) {
    lines.push_back(
        fmt::format("  xs_data.push_back({});", spell(dialect.input_data, "i", "xs.back()")));
  }
  lines.emplace_back("}");
}

std::string Includes(const std::string& source, Lines own) {
  constexpr std::pair<std::string_view, std::string_view> kStandard[] = {
      {"std::complex", "complex"},       {"_t ", "cstdint"},        {"_t>", "cstdint"},
      {"std::logic_error", "stdexcept"}, {"std::string", "string"}, {"std::vector", "vector"}};
  std::set<std::string> standard;
  for (const auto& [word, header] : kStandard) {
    if (source.find(word) != std::string::npos)
      standard.insert(fmt::format("#include <{}>", header));
  }
  if (source.find("openatc::") != std::string::npos) own.emplace_back("openatc/half_types.h");
  std::ranges::sort(own);
  Lines lines(standard.begin(), standard.end());
  if (!lines.empty()) lines.emplace_back();
  for (const std::string& header : own) lines.push_back(fmt::format("#include \"{}\"", header));
  return Join(lines);
}

}  // namespace

const TypeSpelling& Spell(DType dtype) {
  return *std::ranges::find(kTypes, dtype, &TypeSpelling::dtype);
}

const AttrSpelling& Spell(AttrType type) { return kAttrTypes[static_cast<int>(type)]; }

Status CheckTypes(const OperatorSpec& op, std::string_view TypeSpelling::* column) {
  for (const Port& port : llvm::concat<const Port>(op.inputs, op.outputs)) {
    for (const DType dtype : port.dtypes) {
      if (!(Spell(dtype).*column).empty()) continue;
      return CannotServe(op, fmt::format("this style has no tensors of {}", dtype),
                         "use --style=ge");
    }
  }
  return OkStatus();
}

Status RefuseTensorAttributes(const OperatorSpec& op) {
  const auto attr = std::ranges::find(op.attrs, AttrType::kTensor, &Attr::type);
  if (attr == op.attrs.end()) return OkStatus();
  return CannotServe(op, "this style cannot read the tensor attribute " + Quote(attr->model_name),
                     "use --style=ge, or make the tensor an input");
}

std::string DefaultsComment(const OperatorSpec& op, std::string_view prefix) {
  return std::ranges::all_of(op.attrs, &Attr::is_required) ? "" : Wrap(prefix, kDefaultsRemark);
}

std::string DeclareInputs(const OperatorSpec& op, const Dialect& dialect) {
  Lines lines;
  for (size_t i = 0; i < op.inputs.size(); ++i) DeclareInput(op.inputs[i], i, dialect, lines);
  return Join(lines);
}

std::string DeclareOutputData(const OperatorSpec& op, int index, const Dialect& dialect) {
  const Port& port = op.outputs[index];
  return fmt::format(
      "auto* {}_data = {};", port.name,
      fmt::format(fmt::runtime(dialect.output_data), index, port.name, ElementType(port)));
}

Lines SetOpenDims(const Port& output, std::string_view statement) {
  Lines lines;
  for (size_t axis = 0; axis < output.dims.size(); ++axis) {
    if (output.dims[axis].kind != DimRule::Kind::kOpen) continue;
    lines.push_back(
        fmt::format("// TODO: work out dim {} of {}, which no rule gives.", axis, output.name));
    lines.push_back(fmt::format(fmt::runtime(statement), axis, output.name));
  }
  return lines;
}

std::string DimList(const OperatorSpec& op, const Port& output, std::string_view input_dim,
                    std::string_view attribute, std::string_view open) {
  Lines dims;
  for (const DimRule& dim : output.dims) {
    if (dim.kind == DimRule::Kind::kInput) {
      dims.push_back(
          fmt::format(fmt::runtime(input_dim), dim.index, dim.value, op.inputs[dim.index].First()));
    } else if (dim.kind == DimRule::Kind::kAttribute) {
      dims.push_back(fmt::format(fmt::runtime(attribute), op.attrs[dim.index].name));
    } else {
      dims.push_back(dim.kind == DimRule::Kind::kOpen ? std::string(open)
                                                      : std::to_string(dim.value));
    }
  }
  return Join(dims, ", ");
}

std::string DeclareMembers(const OperatorSpec& op) {
  Lines lines;
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    lines.push_back(
        fmt::format("{} {}_{}{};", type.cpp, attr.name, type.zero.empty() ? "" : " = ", type.zero));
  }
  return Join(lines);
}

std::string PrivateMembers(const OperatorSpec& op) {
  return op.attrs.empty() ? ""
                          : Fill("\n\n private:\n  @MEMBERS@", {{"MEMBERS", DeclareMembers(op)}});
}

std::string OpenMethod(const OperatorSpec& op, const Method& method) {
  const auto heading = [&](std::string_view suffix, std::string_view end) {
    const std::string start = fmt::format("{} {}{}(", method.result, method.name, suffix);
    const auto with = [&](const std::string& gap) {
      return start + Fill(method.parameters, {{"GAP", gap}}) + std::string(end);
    };
    constexpr size_t kRoom = 98;  // in a class
    return with(" ").size() <= kRoom ? with(" ") : with("\n" + std::string(start.size(), ' '));
  };
  Lines lines = {heading("", ") override {")};
  if (!op.t_input) return lines[0];
  lines.push_back(fmt::format("  switch ({}) {{", method.element_type));
  for (const DType dtype : op.inputs[*op.t_input].dtypes) {
    lines.push_back(fmt::format("    case {}{}:\n      return {}As<{}>({});", method.type_prefix,
                                Spell(dtype).*method.type_names, method.name, Spell(dtype).cpp,
                                method.arguments));
  }
  lines.emplace_back(
      "    default:\n      throw std::logic_error(\"there is no case for this element type\");");
  lines.push_back("  }\n}\n\ntemplate <typename T>\n" + heading("As", ") {"));
  return Join(lines);
}

std::string OpenedName(const OperatorSpec& op, std::string_view owner, std::string_view method) {
  return fmt::format("{}{}::{}{}", op.name, owner, method, op.t_input ? "As" : "");
}

File CppFile(const OperatorSpec& op, std::string_view suffix, Library library,
             const std::string& function, Lines headers, std::string_view text, Fields fields) {
  File file{.name = fmt::format("{}_{}.cc", op.stem, suffix), .library = library};
  if (!function.empty()) file.unwritten = {function};
  fields.emplace_back("NAME", op.name);
  fields.emplace_back("TITLE", op.Title());
  fields.emplace_back(
      "ARITHMETIC",
      fmt::format("// TODO: the arithmetic, in place of this throw.\n"
                  "throw std::logic_error(\"the arithmetic is missing: write {} in {}\");",
                  function, file.name));
  fields.emplace_back("INCLUDES", Includes(Fill(text, fields), std::move(headers)));
  file.text = BreakLongLines(Fill(text, fields));
  return file;
}

}  // namespace openatc::scaffold
