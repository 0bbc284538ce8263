#include "tools/opptool/scaffold/facts.h"

#include <algorithm>

namespace openatc::scaffold {
namespace {

using Kind = DimRule::Kind;

// With the spellings of its first type.
Facts PortFacts(const Port& port) {
  Facts facts = Spelling(NameOf(port.dtypes[0]));
  facts.update({{"name", port.name}, {"follows_t", port.follows_t}});
  for (const DType dtype : port.dtypes) facts["types"].push_back(Spelling(NameOf(dtype)));
  // In C++. An input whose type varies by itself has none.
  if (port.follows_t || port.dtypes.size() == 1)
    facts["element"] = port.follows_t ? "T" : facts["cpp"];
  return facts;
}

Facts InputFacts(const OperatorSpec& op, int index) {
  const auto is_optional = [](const Port& port) { return port.arity == Arity::kOptional; };
  const Port& port = op.inputs[index];
  const bool is_dynamic = port.arity == Arity::kDynamic;
  std::string about = fmt::format("In the model, {} is {}", port.First(), port.example);
  for (size_t i = 1; i < port.dtypes.size(); ++i) {
    about += fmt::format("{} {}", i == 1 ? ", or else of" : " or", port.dtypes[i]);
  }
  Facts facts = PortFacts(port);
  facts.update({{"index", index},
                {"variable", port.First()},
                {"about", about + "."},
                {"rank", port.rank},
                {"optional", is_optional(port)},
                {"dynamic", is_dynamic},
                // For the languages in which no required input can follow an optional one.
                {"may_be_missing", std::any_of(&op.inputs[0], &port + 1, is_optional)},
                {"must_match_t", port.follows_t && (index != op.t_input || is_dynamic)},
                {"in_rule", IsInRule(op, Kind::kInput, index)}});
  return facts;
}

Facts DimFacts(const OperatorSpec& op, const DimRule& dim) {
  if (dim.kind == Kind::kOpen) return {{"open", true}};
  if (dim.kind == Kind::kConstant) return {{"constant", dim.value}};
  if (dim.kind == Kind::kAttribute) return {{"attr", op.attrs[dim.index].name}};
  return {{"input", dim.index},
          {"variable", op.inputs[dim.index].First()},
          {"input_axis", dim.value},
          {"sample_axis", dim.value > 0 ? Facts(dim.value - 1) : Facts()}};
}

Facts OutputFacts(const OperatorSpec& op, const Port& port) {
  Facts facts = PortFacts(port);
  facts["remark"] = port.remark;
  if (port.same_as) facts["same_as"] = DimFacts(op, {Kind::kInput, *port.same_as});
  for (size_t axis = 0; axis < port.dims.size(); ++axis) {
    facts["dims"].push_back(DimFacts(op, port.dims[axis]));
    if (port.dims[axis].kind == Kind::kOpen) facts["open_dims"].push_back({{"axis", axis}});
  }
  return facts;
}

Facts AttrFacts(const OperatorSpec& op, int index) {
  const Attr& attr = op.attrs[index];
  Facts facts = Spelling(attr);
  facts.update({{"name", attr.name},
                {"renamed", attr.name != attr.model_name},
                {"cpp_key", CppLiteral(attr.model_name)},
                {"python_key", PythonLiteral(attr.model_name)},
                {"keyword", IsPythonName(attr.model_name) ? Facts(attr.model_name) : Facts()},
                {"required", attr.is_required},
                {"tensor", attr.kind == AttrKind::kTensor},
                {"in_rule", IsInRule(op, Kind::kAttribute, index)}});
  return facts;
}

}  // namespace

const Facts& Spelling(const Attr& attr) {
  return Spelling(attr.is_bool ? "Bool" : NameOf(attr.kind));
}

bool IsInRule(const OperatorSpec& op, Kind kind, std::optional<int> index) {
  const auto reads = [&](auto& dim) { return dim.kind == kind && (!index || dim.index == index); };
  return llvm::any_of(op.outputs, [&](const Port& port) { return llvm::any_of(port.dims, reads); });
}

Facts FactsOf(const OperatorSpec& op) {
  const auto has_type = [&](TypeSet types) {
    return llvm::any_of(llvm::concat<const Port>(op.inputs, op.outputs), [&](const Port& port) {
      return llvm::any_of(port.dtypes, [&](DType dtype) { return types.Has(dtype); });
    });
  };
  const auto has_attr = [&](std::string_view name) {
    return std::ranges::count(op.attrs, name, &Attr::model_name) > 0;
  };
  const size_t num_optional = std::ranges::count(op.inputs, Arity::kOptional, &Port::arity);
  const size_t num_keywords = std::ranges::count_if(op.attrs, IsPythonName, &Attr::model_name);
  Facts facts = {{"op", op.name},
                 {"stem", op.stem},
                 {"title", op.Title()},
                 {"cpp_type", CppLiteral(op.key().type)},
                 {"python_type", PythonLiteral(op.key().type)},
                 {"many_origins", op.origins.size() > 1},
                 {"inputs", Facts::array()},
                 {"fewest_inputs", op.inputs.size() - num_optional},
                 {"has_optional", num_optional > 0},
                 {"variadic", !op.inputs.empty() && op.inputs.back().arity == Arity::kDynamic},
                 {"has_halves", has_type({DType::kF16, DType::kBF16})},
                 {"has_complex", has_type(kComplexTypes)},
                 {"has_defaults", !std::ranges::all_of(op.attrs, &Attr::is_required)},
                 {"has_seed", has_attr("seed")},
                 {"has_batch_size", has_attr("batch_size")},
                 {"has_keywords", num_keywords > 0},
                 {"has_odd_names", num_keywords < op.attrs.size()}};
  for (const auto& text : op.origins) facts["origins"].push_back({{"origin", CppLiteral(text)}});
  for (int i = 0; i < op.inputs.size(); ++i) facts["inputs"].push_back(InputFacts(op, i));
  for (const Port& port : op.outputs) facts["outputs"].push_back(OutputFacts(op, port));
  for (int i = 0; i < op.attrs.size(); ++i) facts["attrs"].push_back(AttrFacts(op, i));
  if (op.t_input) facts["t_input"] = InputFacts(op, *op.t_input);

  Lines arguments;
  if (op.name != op.key().type) arguments.push_back(PythonLiteral(op.key().type));
  if (op.outputs.size() > 1) arguments.push_back(fmt::format("outputs={}", op.outputs.size()));
  if (!arguments.empty()) facts["decorator_arguments"] = Join(arguments, ", ");
  return facts;
}

}  // namespace openatc::scaffold
