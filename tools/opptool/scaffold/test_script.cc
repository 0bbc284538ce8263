// test.sh, which has opptool test try each operator on inputs like those of its first node.
#include <algorithm>

#include "base/quote.h"
#include "base/shell_quote.h"
#include "graph/data/scalar.h"
#include "io/formats.h"
#include "tools/opptool/scaffold/style.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kScript = R"text(
#!/usr/bin/env bash
# Checks each operator's memory accesses, shapes and saved form, on inputs like the model's. Its
# values are checked too once there is a file NAME_reference.py, with a function
# reference(*inputs, **attributes).
#
# usage: test.sh [PACKAGE]
set -u
here=$(cd "$(dirname "$0")" && pwd)
package=$(realpath -m "${1:-$here/package}")
cd "$here" || exit
status=0

check() {
  local flags=(@FLAGS@)
  @COMPARE@
  [[ -f $1_reference.py ]] && flags+=("--reference=$1_reference.py")
  opptool test "${flags[@]}" "${@:2}" || status=1
}

@CHECKS@
exit $status
)text";

// For a free dim. It is the same for all, since two of them may have to agree.
constexpr int64_t kStandInSize = 3;
// Made-up values would not do for a constant that holds sizes or axes.
constexpr int64_t kMostKeptElements = 8;

std::string InputWord(const MissingNode::Input& input, const Port& port) {
  if (input.name.empty()) return "none";
  Lines dims;
  for (const Dim dim : input.type.shape) {
    dims.push_back(std::to_string(dim.is_constant() ? dim.value() : kStandInSize));
  }
  if (!input.type.shape.has_rank())
    dims.assign(port.rank < 0 ? 2 : port.rank, std::to_string(kStandInSize));
  const DType dtype = input.type.dtype == DType::kUndefined ? port.dtypes[0] : input.type.dtype;
  const std::string word = fmt::format("{}[{}]", dtype, Join(dims, ","));
  if (!input.constant || !kIntegerTypes.Has(dtype) || input.constant->size() > kMostKeptElements)
    return word;
  Lines values;
  for (int64_t i = 0; i < input.constant->size(); ++i)
    values.push_back(std::to_string(input.constant->IntAt(i)));
  return word + "=" + Join(values, ",");
}

template <typename Range, typename Format>
std::string ListText(const Range& values, Format format) {
  Lines items;
  for (const auto& value : values) items.push_back(format(value));
  return "[" + Join(items, ",") + "]";
}

// With a point, or it would be read as an integer.
std::string FloatText(float value) { return fmt::format("{:#}", value); }

std::string ValueText(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kInt:
      return std::to_string(value.Int());
    case AttrKind::kFloat:
      return FloatText(value.Float());
    case AttrKind::kListInt:
      return ListText(value.Ints(), [](int64_t item) { return std::to_string(item); });
    case AttrKind::kListFloat:
      return ListText(value.Floats(), FloatText);
    case AttrKind::kListString:
      return ListText(value.Strings(), Quote);
    default:
      // Without the quotes, a text could be read as a number or a list.
      return '"' + value.String() + '"';
  }
}

// `uses_model_names` holds where no parser plugin stands between the node and the operator.
Result<std::string> Check(const OperatorSpec& op, const std::string& name, bool uses_model_names,
                          Files& files) {
  const MissingNode& node = op.nodes[0];
  Lines words = {"check", op.stem};
  for (const Attr& attr : op.attrs) {
    const Attribute* value = node.attrs.Find(attr.model_name);
    // REG_OP does not declare a tensor that may be missing, so only a parser plugin can pass it.
    const bool is_declared = attr.is_required || attr.type != AttrType::kTensor || uses_model_names;
    if (value == nullptr || !is_declared) continue;
    std::string text;
    if (value->kind() == AttrKind::kTensor) {
      text = fmt::format("{}.{}.npy", op.stem, attr.name);
      ASSIGN_OR_RETURN(files.emplace_back(text).text, FormatNpy(value->AsTensor()));
    } else {
      text = ValueText(*value);
    }
    words.push_back(ShellQuote(
        fmt::format("--attr={}={}", uses_model_names ? attr.model_name : attr.name, text)));
  }
  if (op.outputs.size() > 1) words.push_back(fmt::format("--num_outputs={}", op.outputs.size()));
  // Else it would be read as a flag.
  if (name.starts_with('-')) words.emplace_back("--");
  words.push_back(ShellQuote(name));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    words.push_back(
        ShellQuote(InputWord(node.inputs[i], op.inputs[std::min(i, op.inputs.size() - 1)])));
  }
  return Join(words, " ");
}

}  // namespace

Result<Files> TestFiles(const Style& style, Operators ops) {
  const bool is_horizon = style.write == HorizonFiles;
  const bool is_python = style.write == PythonStyleFiles;
  const bool is_expansion = style.write == ExpansionFiles;
  Files files;
  Lines checks;
  for (const OperatorSpec& op : ops) {
    std::string name = is_python || is_horizon ? op.key().type : op.name;
    if (is_expansion) name = op.key().domain + "::" + op.key().type;
    ASSIGN_OR_RETURN(checks.emplace_back(),
                     Check(op, name, is_python || is_horizon || is_expansion, files));
  }
  Lines flags;
  if (!is_python) flags.emplace_back(R"("--package=$package")");
  if (is_python || is_horizon) flags.push_back(fmt::format("--op_register_files={}", kPythonFile));
  files.push_back(
      {"test.sh",
       Fill(kScript,
            {{"FLAGS", Join(flags, " ")},
             {"COMPARE", is_horizon ? R"(opptool compare "${flags[@]}" "${@:2}" || status=1)" : ""},
             {"CHECKS", Join(checks)}})});
  return files;
}

}  // namespace openatc::scaffold
