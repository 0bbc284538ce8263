#include "register/definition/node_form.h"

namespace openatc {

bool IsLeftToKernel(const Node& node, std::string_view attr) {
  const Attribute* names = node.attrs.Find(kLeftToKernelAttr);
  return names != nullptr && names->kind() == AttrKind::kListString &&
         llvm::is_contained(names->Strings(), attr);
}

Result<std::vector<int>> SlotStarts(const Node& node, PortSide side) {
  const bool is_input = side == PortSide::kInput;
  const std::vector<PortDef>& ports = node.def->ports(side);
  const int num_values = is_input ? node.num_inputs() : node.num_outputs();
  const auto misfit = [&] {
    return Invalid("its {} do not fit the ports of {}", is_input ? "inputs" : "outputs", node.op())
        .Fix("compile the model again with the package that is in use");
  };
  const Attribute* given = node.attrs.Find(CountsAttr(side));
  // Without counts, the first dynamic port takes the values that the others leave.
  Dims implied(ports.size(), 1);
  const auto dynamic =
      llvm::find_if(ports, [](const PortDef& port) { return port.arity == Arity::kDynamic; });
  if (dynamic != ports.end()) implied[dynamic - ports.begin()] += num_values - std::ssize(ports);
  const DimsRef counts = given && given->kind() == AttrKind::kListInt ? given->Ints() : implied;
  if (counts.size() != ports.size()) return misfit();
  std::vector<int> starts = {0};
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool is_dynamic = ports[i].arity == Arity::kDynamic;
    if (is_dynamic ? counts[i] < 0 || counts[i] > num_values : counts[i] != 1) return misfit();
    starts.push_back(starts.back() + static_cast<int>(counts[i]));
    if (!is_input || ports[i].arity == Arity::kOptional) continue;
    for (int slot = starts[i]; slot < starts[i + 1]; ++slot) {
      if (node.input(slot) != nullptr) continue;
      return Invalid("its input {} ({}) is missing", slot, ports[i].name)
          .Fix("connect it, or declare the port with OPTIONAL_INPUT");
    }
  }
  if (is_input ? starts.back() < num_values : starts.back() != num_values) return misfit();
  return starts;
}

Result<std::vector<const PortDef*>> PortsOfSlots(const Node& node, PortSide side) {
  ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, side));
  std::vector<const PortDef*> ports;
  for (size_t i = 1; i < starts.size(); ++i) ports.resize(starts[i], &node.def->ports(side)[i - 1]);
  return ports;
}

AttrType TypeOfAttr(const Node& node, const std::string& attr) {
  if (const AttrDef* declared = node.def->FindAttr(attr)) return declared->type();
  const AttrType plain = PlainTypeOf(node.attrs.Get(attr).kind());
  const Attribute* name = node.attrs.Find(std::string(kTypeOfPrefix) + attr);
  if (name == nullptr || name->kind() != AttrKind::kString) return plain;
  return AttrTypeNamed(name->String()).value_or(plain);
}

std::optional<SmallVector<DType>> DTypesOfAttr(const Node& node, const std::string& attr) {
  const Attribute* value = node.attrs.Find(attr);
  if (value == nullptr) return std::nullopt;
  const AttrType type = TypeOfAttr(node, attr);
  if (!HoldsDTypes(type) || value->kind() != KindOf(type)) return std::nullopt;
  if (type == AttrType::kType) return SmallVector<DType>{DTypeStoredAs(value->Int())};
  SmallVector<DType> dtypes;
  for (const int64_t number : value->Ints()) dtypes.push_back(DTypeStoredAs(number));
  return dtypes;
}

}  // namespace openatc
