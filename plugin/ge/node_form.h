// How a GE operator is written as a node of the IR.
//
// The node's values follow the prototype's order, with one slot for a static port (null if it is
// absent) and one for each instance of a dynamic port. What the IR has no place for goes into
// attributes whose names begin with "ge.".
#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "plugin/ge/handles.h"

namespace openatc {

// What Serialize wrote, as a tensor of bytes.
inline constexpr std::string_view kSerializedAttr = "ge.serialized";
// For each output, the DType that the source model claims, or kUndefined.
inline constexpr std::string_view kTypeHintsAttr = "ge.type_hints";

bool IsBookkeeping(std::string_view attr);

// It is no list, and its default is AttrValue(), the empty one. Only a schema with
// OPENATC_KERNEL_APPLIES_DEFAULTS has such attributes.
bool IsOptionalWithoutDefault(const GePrototype::Attr& attr);
// Whether the node of such a schema has this attribute only by default.
bool IsLeftToKernel(const Node& node, std::string_view attr);

// The positions of the operator's ports, in the order of the node's slots.
std::vector<int> SlotOrder(const GeOperator& op, GeSide side);

// The operator's attributes, defaults included, and its numbers of instances.
Result<Attributes> EncodeAttributes(const GeOperator& op);

// Where each declared port's slots begin, and then where the last one's end. Also checks that the
// node has the values that the prototype requires.
Result<std::vector<int>> SlotStarts(const Node& node, const GePrototype& prototype, GeSide side);

// The type that the node's attribute had in GE.
GeAttrType GeTypeOfAttr(const Node& node, const GePrototype& prototype, const std::string& attr);

// An operator with the node's name, instances and attributes, whose ports are in slot order.
Result<ge::Operator> DecodeOperator(const Node& node, const GePrototype& prototype);

}  // namespace openatc
