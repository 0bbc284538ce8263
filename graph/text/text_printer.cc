#include <unordered_map>

#include "base/quote.h"
#include "graph/text/text.h"

namespace openatc {
namespace {

// Always with a point or a letter, which tells it from an integer.
std::string FloatText(float value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DType::kString:
      return Quote(tensor.data<std::string_view>()[index]);
    case DType::kC64:
      return fmt::format("{} {}", tensor.raw<float>()[2 * index],
                         tensor.raw<float>()[2 * index + 1]);
    case DType::kC128:
      return fmt::format("{} {}", tensor.raw<double>()[2 * index],
                         tensor.raw<double>()[2 * index + 1]);
    case DType::kF64:
      return fmt::format("{}", tensor.DoubleAt(index));
    case DType::kU64:
      return std::to_string(tensor.data<uint64_t>()[index]);
    default:
      if (kIntegerTypes.Has(tensor.dtype())) return std::to_string(tensor.IntAt(index));
      return fmt::format("{}", static_cast<float>(tensor.DoubleAt(index)));
  }
}

std::string Join(size_t count, llvm::function_ref<std::string(int)> item) {
  std::string text;
  for (int i = 0; i < static_cast<int>(count); ++i) text += (i > 0 ? ", " : "") + item(i);
  return text;
}

// Prints one graph, in which names are unique.
class Printer {
 public:
  Printer(std::string& text, int64_t max_elements, std::string indent)
      : text_(text), max_elements_(max_elements), indent_(std::move(indent)) {}

  void Print(const Graph& graph, std::string_view name) {
    const std::string inputs = Join(graph.inputs().size(), [&](int i) {
      return fmt::format("{}: {}", Name(graph.inputs()[i]), graph.inputs()[i]->type);
    });
    text_ += fmt::format("{}graph @{}({}) {{\n", indent_, QuoteIfNeeded(name), inputs);
    for (const Node& node : graph.nodes()) PrintNode(node);
    PrintNewConstants(graph.outputs());
    Line("return " + Join(graph.outputs().size(), [&](int i) {
           const std::string value = Name(graph.outputs()[i]);
           const std::string& wanted = graph.output_name(i);
           const std::string quoted = QuoteIfNeeded(wanted);
           return wanted.empty() || value == "%" + quoted ? value : value + " as " + quoted;
         }));
    text_ += indent_ + "}\n";
  }

 private:
  void Line(const std::string& line) { text_ += fmt::format("{}  {}\n", indent_, line); }

  std::string Name(const Value* value) {
    if (value == nullptr) return "none";
    std::string& name = names_[value];
    if (name.empty()) {
      const std::string base = value->name.empty() ? "v" : value->name;
      std::string unique = base;
      while (!repeats_.try_emplace(unique, 0).second) {
        unique = fmt::format("{}_{}", base, ++repeats_[base]);
      }
      name = "%" + QuoteIfNeeded(unique);
    }
    return name;
  }

  std::string TensorText(const Tensor& tensor) const {
    if (tensor.size() > max_elements_) return tensor.TypeText() + " {...}";
    return fmt::format("{} {{{}}}", tensor.TypeText(),
                       Join(tensor.size(), [&](int i) { return ElementText(tensor, i); }));
  }

  std::string AttributeText(const Attribute& value) const {
    const auto list = [&](size_t count, llvm::function_ref<std::string(int)> item) {
      // An empty list has no element to show its kind.
      const bool needs_kind = count == 0 && value.kind() != AttrKind::kListInt;
      return fmt::format("{}[{}]", needs_kind ? NameOf(value.kind()) : "", Join(count, item));
    };
    switch (value.kind()) {
      case AttrKind::kInt:
        return std::to_string(value.Int());
      case AttrKind::kFloat:
        return FloatText(value.Float());
      case AttrKind::kString:
        return Quote(value.String());
      case AttrKind::kTensor:
        return TensorText(value.AsTensor());
      case AttrKind::kListInt:
        return list(value.Ints().size(), [&](int i) { return std::to_string(value.Ints()[i]); });
      case AttrKind::kListFloat:
        return list(value.Floats().size(), [&](int i) { return FloatText(value.Floats()[i]); });
      case AttrKind::kListString:
        return list(value.Strings().size(), [&](int i) { return Quote(value.Strings()[i]); });
      case AttrKind::kListTensor:
        return list(value.Tensors().size(), [&](int i) { return TensorText(value.Tensors()[i]); });
    }
    return "";
  }

  // A constant stands just ahead of its first use.
  void PrintNewConstants(ArrayRef<Value*> values) {
    for (const Value* value : values) {
      if (value == nullptr || value->constant() == nullptr || names_.count(value) != 0) continue;
      Line(fmt::format("{} = const {}", Name(value), TensorText(*value->constant())));
    }
  }

  void PrintNode(const Node& node) {
    PrintNewConstants(node.inputs());
    std::string line = Join(node.num_outputs(), [&](int i) { return Name(node.output(i)); });
    line += fmt::format(" = {}{}({})", node.set() == OpSet::kCustom ? "ge::" : "",
                        QuoteIfNeeded(node.op()),
                        Join(node.num_inputs(), [&](int i) { return Name(node.input(i)); }));
    if (!node.attrs.empty()) {
      line += fmt::format(" {{{}}}", Join(node.attrs.end() - node.attrs.begin(), [&](int i) {
                            const auto& [name, value] = node.attrs.begin()[i];
                            return QuoteIfNeeded(name) + "=" + AttributeText(value);
                          }));
    }
    const auto has_type = [](const Value* output) { return output->dtype() != DType::kUndefined; };
    if (node.num_outputs() > 0 && llvm::all_of(node.outputs(), has_type)) {
      line +=
          " : " + Join(node.num_outputs(), [&](int i) { return node.output(i)->type.ToString(); });
    }
    if (!node.device.empty()) line += " on " + Quote(node.device);
    if (!node.name.empty()) line += " at " + Quote(node.name);
    Line(line);
    for (const Subgraph& subgraph : node.subgraphs) {
      Printer(text_, max_elements_, indent_ + "    ").Print(*subgraph.graph, subgraph.name);
    }
  }

  std::string& text_;
  int64_t max_elements_;
  std::string indent_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<std::string, int> repeats_;
};

}  // namespace

std::string PrintGraph(const Graph& graph, int64_t max_elements) {
  std::string text;
  Printer(text, max_elements, "").Print(graph, graph.name);
  return text;
}

}  // namespace openatc
