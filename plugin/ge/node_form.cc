#include "plugin/ge/node_form.h"

#include <algorithm>
#include <numeric>

#include "base/quote.h"
#include "plugin/api/schema.h"
#include "plugin/ge/catalog.h"
#include "plugin/ge/convert.h"

namespace openatc {
namespace {

// Before the name of an attribute that is not declared, and whose kind does not imply its type.
constexpr std::string_view kTypeOfPrefix = "ge.type_of.";
constexpr std::string_view kLeftToKernelAttr = "ge.left_to_kernel";

std::string_view CountsAttr(GeSide side) {
  return side == GeSide::kInput ? "ge.input_counts" : "ge.output_counts";
}

bool IsDynamic(const GePrototype::Port& port) { return port.arity == Arity::kDynamic; }

Status Encode(const GePrototype& prototype, const std::string& name, const ge::AttrValue& value,
              Attributes& attrs) {
  const GePrototype::Attr* declared = prototype.FindAttr(name);
  const GeAttrType type = declared ? declared->type : ge::HandleAccess::TypeOf(value);
  Result<Attribute> encoded = FromGe(value);
  if (encoded.ok()) encoded = ConvertAttribute(*encoded, KindOf(type));
  if (!encoded.ok()) return encoded.status().At("attribute " + Quote(name));
  attrs.Set(name, *encoded);
  if (declared == nullptr && type != PlainTypeOf(KindOf(type))) {
    attrs.Set(std::string(kTypeOfPrefix) + name, NameOf(type));
  }
  return OkStatus();
}

}  // namespace

bool IsBookkeeping(std::string_view attr) { return attr.starts_with("ge."); }

bool IsOptionalWithoutDefault(const GePrototype::Attr& attr) {
  return attr.default_value && KindOf(attr.type) < AttrKind::kListInt &&
         ge::HandleAccess::TypeOf(*attr.default_value) == GeAttrType::kListInt;
}

bool IsLeftToKernel(const Node& node, std::string_view attr) {
  const Attribute* names = node.attrs.Find(kLeftToKernelAttr);
  return names != nullptr && names->kind() == AttrKind::kListString &&
         llvm::is_contained(names->Strings(), attr);
}

std::vector<int> SlotOrder(const GeOperator& op, GeSide side) {
  const std::vector<GePort>& ports = op.ports(side);
  std::vector<int> order(ports.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return ports[a].declaration < ports[b].declaration; });
  return order;
}

Result<Attributes> EncodeAttributes(const GeOperator& op) {
  Attributes attrs = op.hidden_attrs;
  for (const auto& [name, value] : op.attrs) {
    RETURN_IF_ERROR(Encode(op.prototype, name, value, attrs));
  }
  std::vector<std::string> defaulted;
  for (const GePrototype::Attr& attr : op.prototype.attrs) {
    if (attrs.Has(attr.name) || IsOptionalWithoutDefault(attr)) continue;
    if (!attr.default_value) {
      return Invalid("the required attribute {} ({}) of {} is missing", Quote(attr.name),
                     NameOf(attr.type), op.type)
          .Fix("add the attribute to the node, and have the parser plugin set it with SetAttr");
    }
    RETURN_IF_ERROR(Encode(op.prototype, attr.name, *attr.default_value, attrs));
    defaulted.push_back(attr.name);
  }
  const auto* schema = FindGePieces(op.type).schema;
  if (schema != nullptr && (schema->value->flags & OPENATC_KERNEL_APPLIES_DEFAULTS) != 0) {
    attrs.Set(kLeftToKernelAttr, std::move(defaulted));
  }
  for (const GeSide side : {GeSide::kInput, GeSide::kOutput}) {
    if (llvm::none_of(op.declared(side), IsDynamic)) continue;
    Dims counts(op.declared(side).size(), 0);
    for (const GePort& port : op.ports(side)) ++counts[port.declaration];
    attrs.Set(CountsAttr(side), counts);
  }
  return attrs;
}

Result<std::vector<int>> SlotStarts(const Node& node, const GePrototype& prototype, GeSide side) {
  const bool is_input = side == GeSide::kInput;
  const std::vector<GePrototype::Port>& ports = is_input ? prototype.inputs : prototype.outputs;
  const int num_values = is_input ? node.num_inputs() : node.num_outputs();
  const auto misfit = [&] {
    return Invalid("its {} do not fit the ports of {}", is_input ? "inputs" : "outputs", node.op())
        .Fix("compile the model again with the package that is in use");
  };
  const Attribute* given = node.attrs.Find(CountsAttr(side));
  // Without counts, the first dynamic port takes the values that the others leave.
  Dims implied(ports.size(), 1);
  const auto dynamic = llvm::find_if(ports, IsDynamic);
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

GeAttrType GeTypeOfAttr(const Node& node, const GePrototype& prototype, const std::string& attr) {
  if (const GePrototype::Attr* declared = prototype.FindAttr(attr)) return declared->type;
  const GeAttrType plain = PlainTypeOf(node.attrs.Get(attr).kind());
  const Attribute* name = node.attrs.Find(std::string(kTypeOfPrefix) + attr);
  if (name == nullptr || name->kind() != AttrKind::kString) return plain;
  return GeAttrTypeNamed(name->String()).value_or(plain);
}

Result<ge::Operator> DecodeOperator(const Node& node, const GePrototype& prototype) {
  const ge::Operator handle(node.name, node.op());
  GeOperator& op = *ge::HandleAccess::Of(handle);
  op.prototype = prototype;
  for (const GeSide side : {GeSide::kInput, GeSide::kOutput}) {
    ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, op.prototype, side));
    for (int i = 0; i < op.declared(side).size(); ++i) {
      const GePrototype::Port& port = op.declared(side)[i];
      if (port.arity == Arity::kDynamic) {
        op.CreateInstances(side, port.name, starts[i + 1] - starts[i]);
      } else {
        op.ports(side).push_back({.name = port.name, .declaration = i});
      }
    }
  }
  for (const auto& [name, value] : node.attrs) {
    if (name == kTypeHintsAttr) op.hidden_attrs.Set(name, value);
    if (IsBookkeeping(name) || IsLeftToKernel(node, name)) continue;
    const Result<ge::AttrValue> decoded = ToGe(value, GeTypeOfAttr(node, op.prototype, name));
    if (!decoded.ok()) return decoded.status().At("attribute " + Quote(name));
    op.attrs.emplace(name, *decoded);
  }
  return handle;
}

}  // namespace openatc
