// The words with which test.sh has opptool try an operator, on inputs like those of its first node.
#include <algorithm>

#include "base/quote.h"
#include "base/shell_quote.h"
#include "graph/data/scalar.h"
#include "io/formats.h"
#include "tools/opptool/scaffold/style.h"
#include "tools/opptool/scaffold/test_sizes.h"

namespace openatc::scaffold {
namespace {

std::string InputWord(const MissingNode::Input& input, const Port& port, const Dims& sizes) {
  if (input.name.empty()) return "none";
  Lines dims;
  for (const int64_t size : sizes) dims.push_back(std::to_string(size));
  const DType dtype = input.type.dtype == DType::kUndefined ? port.dtypes[0] : input.type.dtype;
  const std::string word = fmt::format("{}[{}]", dtype, Join(dims, ","));
  if (!HoldsSizes(input)) return word;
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
    const std::string flag = "--attr=" + (uses_model_names ? attr.model_name : attr.name) + "=";
    if (value->kind() == AttrKind::kTensor) {
      const std::string file = fmt::format("{}.{}.npy", op.stem, attr.name);
      ASSIGN_OR_RETURN(files.emplace_back(file).text, FormatNpy(value->AsTensor()));
      words.push_back(ShellQuote(flag) + "\"$here\"/" + file);
    } else {
      words.push_back(ShellQuote(flag + ValueText(*value)));
    }
  }
  const size_t num_outputs = op.HasVariadicOutput() ? node.outputs.size() : op.outputs.size();
  if (num_outputs > 1) words.push_back(fmt::format("--num_outputs={}", num_outputs));
  // Else it would be read as a flag.
  if (name.starts_with('-')) words.emplace_back("--");
  words.push_back(ShellQuote(name));
  const std::vector<Dims> sizes = TestSizes(op);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    words.push_back(ShellQuote(
        InputWord(node.inputs[i], op.inputs[std::min(i, op.inputs.size() - 1)], sizes[i])));
  }
  return Join(words, " ");
}

}  // namespace openatc::scaffold
