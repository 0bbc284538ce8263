#include "tools/opptool/scaffold/facts.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "tools/opptool/scaffold/formula_text.h"

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;

// Each gives an output a fact of its name.
constexpr Notation kPython = {"python_shape", "{port}[{axis}]", "self.{name}", "None", "", true};
constexpr Notation kItexKernel = {"itex_shape", "{port}->dim_size({axis})", "{name}_", "0"};
constexpr Notation kNotations[] = {
    {"rule_shape", "x{input}[{axis}]", "{name}", "-1"},
    kPython,
    kItexKernel,
    {"horizon_shape", "inputs[{input}][{axis}]", "", "None", "", true},
    {"dali_shape", "ws.InputRef<Cpu>({input})[0].dim({sample_axis})", "{name}_", "0",
     "batch_size_"},
    {"tensorflow_shape", "InputDim(context, {input}, {axis}, status)", "", "-1"}};

bool AnyPart(const Formula& formula, FunctionRef<bool(const Formula&)> test) {
  return test(formula) ||
         llvm::any_of(formula.operands, [&](const Formula& part) { return AnyPart(part, test); });
}

bool RuleHas(const OperatorSpec& op, FunctionRef<bool(const Formula&)> test) {
  return llvm::any_of(op.outputs, [&](const Port& port) {
    return llvm::any_of(port.dims, [&](const Formula& dim) { return AnyPart(dim, test); });
  });
}

bool ReadsAttribute(const Formula& part) {
  return part.is_attribute() || part.kind == Kind::kByLayout;
}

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
  const auto is_its_dim = [&](const Formula& part) {
    return part.kind == Kind::kInputDim && part.index == index;
  };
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
                {"in_rule", RuleHas(op, is_its_dim)}});
  return facts;
}

// `dims` is the list between the brackets. In C++, each dim that takes arithmetic is one of the
// `steps` before it. DALI's shapes lack the batch.
Facts ShapeFacts(const OperatorSpec& op, const Port& port, const Notation& notation) {
  Facts facts = {{"steps", Facts::array()}};
  Lines dims;
  for (size_t axis = notation.batch.empty() ? 0 : 1; axis < port.dims.size(); ++axis) {
    const Formula& dim = port.dims[axis];
    if (dim.operands.empty() || notation.is_python) {
      dims.push_back(TextOf(dim, op, notation));
      continue;
    }
    dims.push_back(fmt::format("{}_dim{}", port.name, axis));
    facts["steps"].push_back({{"step", dims.back()}, {"value", CheckedTextOf(dim, op, notation)}});
  }
  facts["dims"] = Join(dims, ", ");
  return facts;
}

Facts OutputFacts(const OperatorSpec& op, const Port& port) {
  Facts facts = PortFacts(port);
  const size_t index = &port - op.outputs.data();
  const bool is_dynamic = port.arity == Arity::kDynamic;
  // A variadic port's values are set in a loop over i, whose body is indented.
  facts.update({{"remark", port.remark},
                {"dynamic", is_dynamic},
                {"indent", is_dynamic ? "  " : ""},
                {"variable", is_dynamic ? "output" : port.name},
                {"slot", !is_dynamic  ? std::to_string(index)
                         : index == 0 ? "i"
                                      : fmt::format("{} + i", index)},
                {"minus_earlier", index == 0 ? "" : fmt::format(" - {}", index)}});
  if (port.same_as) {
    facts["same_as"] = {{"input", *port.same_as},
                        {"input_variable", op.inputs[*port.same_as].First()}};
  } else {
    for (const Notation& notation : kNotations) {
      facts[std::string(notation.name)] = ShapeFacts(op, port, notation);
    }
  }
  for (size_t axis = 0; axis < port.dims.size(); ++axis) {
    if (port.dims[axis].is_open()) facts["open_dims"].push_back({{"axis", axis}});
  }
  return facts;
}

std::string DecoratorArguments(const OperatorSpec& op) {
  Lines arguments;
  if (op.name != op.key().type) arguments.push_back(PythonLiteral(op.key().type));
  if (op.HasVariadicOutput()) {
    Lines names;
    for (const Port& port : op.outputs) {
      names.push_back(PythonLiteral((port.arity == Arity::kDynamic ? "*" : "") + port.name));
    }
    arguments.push_back(fmt::format("outputs=[{}]", Join(names, ", ")));
  } else if (op.outputs.size() > 1) {
    arguments.push_back(fmt::format("outputs={}", op.outputs.size()));
  }
  for (const std::string& claim : op.claims) arguments.push_back(claim + "=True");
  return Join(arguments, ", ");
}

Facts AttrFacts(const OperatorSpec& op, int index) {
  const Attr& attr = op.attrs[index];
  const auto reads_it = [&](const Formula& part) {
    return ReadsAttribute(part) && part.index == index;
  };
  Facts facts = Spelling(attr);
  facts.update({{"name", attr.name},
                {"renamed", attr.name != attr.model_name},
                {"cpp_key", CppLiteral(attr.model_name)},
                {"python_key", PythonLiteral(attr.model_name)},
                {"keyword", IsPythonName(attr.model_name) ? Facts(attr.model_name) : Facts()},
                {"required", attr.is_required},
                {"tensor", attr.kind == AttrKind::kTensor},
                {"layout", attr.is_layout},
                {"in_rule", RuleHas(op, reads_it)}});
  return facts;
}

}  // namespace

const Facts& Spelling(const Attr& attr) {
  return Spelling(attr.is_bool ? "Bool" : NameOf(attr.kind));
}

bool RuleNeedsNode(const OperatorSpec& op) {
  return op.HasVariadicOutput() || RuleHas(op, ReadsAttribute);
}

bool RuleNeedsMath(const OperatorSpec& op) {
  return RuleHas(op, [](const Formula& part) {
    return part.kind == Kind::kItem || part.kind == Kind::kOwnItem || !part.operands.empty();
  });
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
  const auto lacks_default = [](const Attr& attr) { return !attr.is_required && !attr.is_layout; };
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
                 {"has_defaults", llvm::any_of(op.attrs, lacks_default)},
                 {"variadic_output", op.HasVariadicOutput()},
                 {"num_single_outputs", op.outputs.size() - (op.HasVariadicOutput() ? 1 : 0)},
                 {"needs_node", RuleNeedsNode(op)},
                 {"needs_math", RuleNeedsMath(op)},
                 {"takes_channels_last", op.Claims(kChannelsLast)},
                 {"broadcasts", op.Claims(kElementwise) && op.nodes[0].inputs.size() > 1},
                 {"works_in_place", op.Claims(kInPlace)},
                 {"is_caffe", op.is_caffe()},
                 {"has_seed", has_attr("seed")},
                 {"has_batch_size", has_attr("batch_size")},
                 {"has_keywords", num_keywords > 0},
                 {"has_odd_names", num_keywords < op.attrs.size()}};
  for (const auto& text : op.origins) facts["origins"].push_back({{"origin", CppLiteral(text)}});
  for (int i = 0; i < op.inputs.size(); ++i) facts["inputs"].push_back(InputFacts(op, i));
  for (const Port& port : op.outputs) facts["outputs"].push_back(OutputFacts(op, port));
  for (int i = 0; i < op.attrs.size(); ++i) facts["attrs"].push_back(AttrFacts(op, i));
  if (op.t_input) facts["t_input"] = InputFacts(op, *op.t_input);

  if (!op.count.is_open()) {
    facts["python_count"] = TextOf(op.count, op, kPython);
    facts["member_count"] = TextOf(op.count, op, kItexKernel);
  }
  Lines claims;
  for (const llvm::StringRef claim : op.claims) claims.push_back("OPENATC_" + claim.upper());
  if (!claims.empty()) facts["claims"] = Join(claims, " | ");
  if (const std::string arguments = DecoratorArguments(op); !arguments.empty()) {
    facts["decorator_arguments"] = arguments;
  }
  return facts;
}

}  // namespace openatc::scaffold
