// Prints a line for each built-in operator, with a word for each fact that stored nodes rely on.
// A word that starts with ! is a demand, which a node must meet.
#include <fmt/format.h>

#include "base/quote.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

std::string TensorText(const Tensor& tensor) {
  const ArrayRef bytes(tensor.raw<uint8_t>(), tensor.bytes());
  return fmt::format("{}{{{:02x}}}", Type::Of(tensor), fmt::join(bytes, ""));
}

std::string DefaultText(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kInt:
      return fmt::format("{}", value.Int());
    case AttrKind::kFloat:
      return fmt::format("{}", value.Float());
    case AttrKind::kString:
      return Quote(value.String());
    case AttrKind::kListInt:
      return fmt::format("[{}]", fmt::join(value.Ints(), ","));
    case AttrKind::kListFloat:
      return fmt::format("[{}]", fmt::join(value.Floats(), ","));
    case AttrKind::kListString:
      return fmt::format("[{}]", fmt::join(value.Strings(), ","));
    case AttrKind::kTensor:
      return TensorText(value.AsTensor());
    case AttrKind::kListTensor:
      break;
  }
  std::string text;
  for (const Tensor& tensor : value.Tensors()) text += TensorText(tensor);
  return text;
}

void PrintPorts(std::string_view side, const std::vector<PortDef>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto [name, arity, type] = std::tie(ports[i].name, ports[i].arity, ports[i].type);
    fmt::print(" {}{}{}:{}:{}{}", arity == Arity::kRequired ? "!" : "", side, i, name, type,
               arity == Arity::kDynamic ? "..." : "");
  }
}

void Print(const OpDef& def) {
  fmt::print("{} {}", def.name, def.version);
  PrintPorts("in", def.inputs);
  PrintPorts("out", def.outputs);
  for (const AttrDef& attr : def.attrs) {
    std::string kind(NameOf(attr.kind));
    std::replace(kind.begin(), kind.end(), ' ', '_');
    fmt::print(" {}{}:{}", attr.is_required ? "!" : "", attr.name, kind);
    if (attr.default_value) fmt::print("={}", DefaultText(*attr.default_value));
  }
  for (const auto& [symbol, types] : def.symbols) {
    for (int number = 0; number < 32; ++number) {
      const auto dtype = static_cast<DType>(number);
      if (types.Has(dtype)) fmt::print(" {}<{}", symbol, dtype);
    }
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace openatc

int main() {
  for (const openatc::OpDef* def : openatc::ListBuiltIns()) openatc::Print(*def);
}
