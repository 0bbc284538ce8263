// --style=python: a class for each operator. Horizon's Python forms differ only in their
// decorators.
#include <algorithm>
#include <set>

#include "base/shell_quote.h"
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kModule = R"text(
"""The model's custom operators. atc takes this file as --op_register_files."""

from __future__ import annotations

@IMPORTS@


@CLASSES@)text";

constexpr std::string_view kClass = R"text(
@DECORATOR@
class @NAME@:
    """Runs @TITLE@."""

    @CONSTRUCTOR@
    def infer_type(@TYPE_PARAMETERS@) -> Any:
        return @TYPES@

    @SHAPE_METHOD@
    def compute(@PARAMETERS@) -> Any:
        @INPUTS@
        # TODO: the arithmetic, in place of this raise. Return @RESULTS@.
        @RAISE@
@SHAPE_FUNCTION@)text";

constexpr std::string_view kShapeMethod = R"text(
def infer_shape(@PARAMETERS@) -> Any:
    @REMARKS@
    return @SHAPES@
)text";

constexpr std::string_view kShapeFunction = R"text(


@op_shape_infer_register(@TYPE@)
def @STEM@_shapes(inputs: list[Any]) -> list[Any]:
    @REMARKS@
    return [@SHAPES@]
)text";

std::string Parameters(const OperatorSpec& op, const std::string& type) {
  Lines parameters = {"self"};
  bool may_be_missing = false;
  for (const Port& port : op.inputs) {
    // Python allows no parameter without a default behind one that has one.
    may_be_missing |= port.arity == Arity::kOptional;
    parameters.push_back(port.arity == Arity::kDynamic
                             ? "*xs: " + type
                             : fmt::format("{}: {}{}", port.name, type,
                                           !may_be_missing ? ""
                                           : type == "Any" ? " = None"
                                                           : " | None = None"));
  }
  return Join(parameters, ", ");
}

std::string Constructor(const OperatorSpec& op) {
  if (op.attrs.empty()) return "";
  Lines parameters;
  Lines body;
  bool has_others = false;
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    const std::string key = PythonLiteral(attr.model_name);
    std::string value = attr.model_name;
    if (IsPythonName(attr.model_name)) {
      parameters.push_back(fmt::format("{}: {}", value, type.python));
      if (!attr.is_required) parameters.back() += fmt::format(" = {}", type.python_zero);
    } else {
      has_others = true;
      value = attr.is_required ? "others[" + key + "]"
                               : fmt::format("others.get({}, {})", key, type.python_zero);
    }
    body.push_back(fmt::format("    self.{} = {}", attr.name, value));
  }
  if (!parameters.empty()) parameters.insert(parameters.begin(), "*");
  if (has_others) {
    parameters.insert(parameters.begin(), "/");
    parameters.emplace_back("**others: Any");
  }
  parameters.insert(parameters.begin(), "self");
  const std::string comment = DefaultsComment(op, "# ");
  return fmt::format("{}{}def __init__({}) -> None:\n{}\n", comment, comment.empty() ? "" : "\n",
                     Join(parameters, ", "), Join(body));
}

std::string ShapeOf(const OperatorSpec& op, const Port& port, bool is_function) {
  if (port.same_as) {
    return is_function ? fmt::format("inputs[{}]", *port.same_as)
                       : op.inputs[*port.same_as].First();
  }
  const std::string_view input_dim = is_function ? "inputs[{0}][{1}]" : "{2}[{1}]";
  return "[" + DimList(op, port, input_dim, "self.{}", "None") + "]";
}

bool RuleReadsAttributes(const OperatorSpec& op) {
  return llvm::any_of(op.outputs, [](const Port& port) {
    return std::ranges::count(port.dims, DimRule::Kind::kAttribute, &DimRule::kind) > 0;
  });
}

std::string Raise(const OperatorSpec& op) {
  constexpr size_t kRoom = 92;  // in a method
  const std::string message =
      fmt::format("\"the arithmetic is missing: write {}.compute in {}\"", op.name, kPythonFile);
  const std::string line = "raise NotImplementedError(" + message + ")";
  return line.size() <= kRoom ? line : "raise NotImplementedError(\n    " + message + "\n)";
}

std::string Class(const OperatorSpec& op, bool for_horizon) {
  // Horizon's own kind of rule sees no attributes.
  const bool is_function = for_horizon && !RuleReadsAttributes(op);
  Lines inputs;
  for (const Port& port : op.inputs) {
    inputs.push_back(
        Wrap("# ", fmt::format("In the model, {} is {}.", port.First(), port.example), 92));
  }
  Lines types, shapes, remarks, results;
  for (const Port& port : op.outputs) {
    types.push_back(port.follows_t ? op.inputs[op.t_input.value_or(0)].First()
                                   : fmt::format("np.dtype(\"{}\")", Spell(port.dtypes[0]).numpy));
    shapes.push_back(ShapeOf(op, port, is_function));
    remarks.push_back(Wrap("# ", port.remark, 92));
    results.push_back(port.name);
    if (for_horizon && shapes.back().find("None") != std::string::npos) {
      remarks.emplace_back("# TODO: a C++ layer cannot size its outputs, so replace each None.");
    }
  }
  const std::string type = PythonLiteral(op.key().type);
  Lines options;
  if (op.name != op.key().type) options.push_back(type);
  if (results.size() > 1) options.push_back(fmt::format("outputs={}", results.size()));
  const std::string decorator =
      for_horizon ? "@op_implement_register(" + type + ")"
                  : "@openatc.operator" + (options.empty() ? "" : "(" + Join(options, ", ") + ")");
  const Fields rule = {{"TYPE", type},
                       {"STEM", op.stem},
                       {"PARAMETERS", Parameters(op, "Any")},
                       {"REMARKS", Join(remarks)},
                       {"SHAPES", Join(shapes, ", ")}};
  return Fill(kClass, {{"DECORATOR", decorator},
                       {"NAME", op.name},
                       {"TITLE", op.Title()},
                       {"CONSTRUCTOR", Constructor(op)},
                       {"TYPE_PARAMETERS", Parameters(op, "Any")},
                       {"TYPES", Join(types, ", ")},
                       {"SHAPE_METHOD", is_function ? "" : Fill(kShapeMethod, rule)},
                       {"PARAMETERS", Parameters(op, "np.ndarray")},
                       {"INPUTS", Join(inputs)},
                       {"RAISE", Raise(op)},
                       {"RESULTS", Join(results, ", ")},
                       {"SHAPE_FUNCTION", is_function ? Fill(kShapeFunction, rule) : ""}}) +
         (is_function ? "" : "\n");
}

}  // namespace

Result<File> PythonFile(Operators ops, bool for_horizon) {
  File file{.name = std::string(kPythonFile), .library = Library::kPython};
  Lines classes;
  std::set<std::string> types;
  for (const OperatorSpec& op : ops) {
    if (!types.insert(op.key().type).second) {
      return CannotServe(op,
                         "another domain has this type too, and a Python class serves all domains",
                         "use another style, such as --style=ge");
    }
    if (!IsUtf8(op.key().type) || !std::ranges::all_of(op.attrs, IsUtf8, &Attr::model_name)) {
      return CannotServe(op, "its type or the name of an attribute is not UTF-8, as Python needs",
                         "use another style, such as --style=ge");
    }
    classes.push_back(Class(op, for_horizon));
    file.unwritten.push_back(op.name + ".compute");
  }
  const std::string text = Join(classes, "\n\n");
  Lines imports;
  if (text.find("Sequence[") != std::string::npos)
    imports.emplace_back("from collections.abc import Sequence");
  imports.emplace_back("from typing import Any\n\nimport numpy as np");
  const bool has_functions = !llvm::all_of(ops, RuleReadsAttributes);
  imports.push_back(
      !for_horizon
          ? "\nimport openatc"
          : fmt::format("from horizon_nn.custom.op_registration import op_implement_register{}",
                        has_functions ? ", op_shape_infer_register" : ""));
  file.text = Fill(kModule, {{"IMPORTS", Join(imports)}, {"CLASSES", text}});
  return file;
}

Result<Files> PythonStyleFiles(Operators ops) {
  ASSIGN_OR_RETURN(const File file, PythonFile(ops, /*for_horizon=*/false));
  return Files{file};
}

}  // namespace openatc::scaffold
