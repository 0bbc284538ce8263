// The words with which test.sh has opptool try an operator, on inputs like those of its first node.
#include <algorithm>

#include "base/quote.h"
#include "base/shell_quote.h"
#include "graph/data/scalar.h"
#include "io/formats.h"
#include "tools/opptool/scaffold/style.h"

namespace openatc::scaffold {
namespace {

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

}  // namespace

Result<std::string> TestArguments(const OperatorSpec& op, const std::string& name,
                                  bool uses_model_names, Files& files) {
  const MissingNode& node = op.nodes[0];
  Lines words;
  for (const Attr& attr : op.attrs) {
    const Attribute* value = node.attrs.Find(attr.model_name);
    // REG_OP does not declare a tensor that may be missing, so only a parser plugin can pass it.
    const bool is_declared = attr.is_required || attr.kind != AttrKind::kTensor || uses_model_names;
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

}  // namespace openatc::scaffold
