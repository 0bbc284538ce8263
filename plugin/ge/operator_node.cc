#include "plugin/ge/operator_node.h"

#include <algorithm>
#include <numeric>

#include "base/quote.h"
#include "plugin/ge/convert.h"
#include "plugin/origin_attr.h"

namespace openatc {
namespace {

bool IsDynamic(const PortDef& port) { return port.arity == Arity::kDynamic; }

Status Encode(const OpDef& prototype, const std::string& name, const ge::AttrValue& value,
              Attributes& attrs) {
  const AttrDef* declared = prototype.FindAttr(name);
  const AttrType type = declared ? declared->type() : ge::HandleAccess::TypeOf(value);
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

std::vector<int> SlotOrder(const GeOperator& op, PortSide side) {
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
  for (const AttrDef& attr : op.prototype.attrs) {
    if (attrs.Has(attr.name)) continue;
    if (attr.is_required) {
      return Invalid("the required attribute {} ({}) of {} is missing", Quote(attr.name),
                     NameOf(attr.type()), op.type)
          .Fix("add the attribute to the node, and have the parser plugin set it with SetAttr");
    }
    if (!attr.default_value) continue;
    attrs.Set(attr.name, *attr.default_value);
    defaulted.push_back(attr.name);
  }
  if (op.prototype.kernel_applies_defaults) attrs.Set(kLeftToKernelAttr, std::move(defaulted));
  for (const PortSide side : {PortSide::kInput, PortSide::kOutput}) {
    if (llvm::none_of(op.declared(side), IsDynamic)) continue;
    Dims counts(op.declared(side).size(), 0);
    for (const GePort& port : op.ports(side)) ++counts[port.declaration];
    attrs.Set(CountsAttr(side), counts);
  }
  return attrs;
}

Result<ge::Operator> DecodeOperator(const Node& node) {
  const ge::Operator handle = MakeGeOperator(node.name, *node.def);
  GeOperator& op = *ge::HandleAccess::Of(handle);
  for (const PortSide side : {PortSide::kInput, PortSide::kOutput}) {
    ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, side));
    for (size_t i = 0; i < op.declared(side).size(); ++i) {
      const PortDef& port = op.declared(side)[i];
      if (IsDynamic(port)) op.CreateInstances(side, port.name, starts[i + 1] - starts[i]);
    }
  }
  for (const auto& [name, value] : node.attrs) {
    if (name == kTypeHintsAttr || name == kOriginAttr) op.hidden_attrs.Set(name, value);
    if (IsBookkeeping(name) || IsLeftToKernel(node, name)) continue;
    const Result<ge::AttrValue> decoded = ToGe(value, TypeOfAttr(node, name));
    if (!decoded.ok()) return decoded.status().At("attribute " + Quote(name));
    op.attrs.emplace(name, *decoded);
  }
  return handle;
}

}  // namespace openatc
