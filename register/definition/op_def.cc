#include "register/definition/op_def.h"

#include <set>

namespace openatc {
namespace {

std::string PortsText(const std::vector<PortDef>& ports) {
  constexpr std::string_view kMarks[] = {"", "?", "*"};
  std::string text;
  for (const PortDef& port : ports) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", port.name,
                        kMarks[static_cast<int>(port.arity)]);
  }
  return text;
}

}  // namespace

std::string OpDef::Signature() const {
  std::string attrs_text;
  for (const AttrDef& attr : attrs) {
    attrs_text +=
        fmt::format("{}{}: {}", attrs_text.empty() ? "; " : ", ", attr.name, NameOf(attr.kind));
  }
  return fmt::format("{}({}{}) -> ({})", name, PortsText(inputs), attrs_text, PortsText(outputs));
}

std::string AnySignature(std::string_view name) { return fmt::format("{}(...)", name); }

std::vector<std::string> OpDef::Devices() const {
  if (kernels.empty()) return {KernelDef().device};
  std::set<std::string> devices;
  for (const KernelDef& kernel : kernels) devices.insert(kernel.device);
  return {devices.begin(), devices.end()};
}

const AttrDef* OpDef::FindAttr(std::string_view attr) const {
  const auto found = llvm::find_if(attrs, [&](const AttrDef& each) { return each.name == attr; });
  return found == attrs.end() ? nullptr : &*found;
}

const TypeSet* OpDef::FindSymbol(std::string_view symbol) const {
  const auto found = llvm::find_if(symbols, [&](const auto& each) { return each.first == symbol; });
  return found == symbols.end() ? nullptr : &found->second;
}

void PortDef::List(TypeSet types) {
  listed = types;
  if (type.empty() && DTypeNamed(types.ToString())) type = types.ToString();
}

std::string KernelDef::Describe() const {
  std::string text = device;
  for (const auto& [name, allowed] : constraints) text += fmt::format(", {}: {}", name, allowed);
  return text;
}

}  // namespace openatc
