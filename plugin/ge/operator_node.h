// Between a ge::Operator and a node in the form of register/definition/node_form.h.
#pragma once

#include <vector>

#include "plugin/ge/handles.h"
#include "register/definition/node_form.h"

namespace openatc {

// The positions of the operator's ports, in the order of the node's slots.
std::vector<int> SlotOrder(const GeOperator& op, PortSide side);

// The operator's attributes, defaults included, and its numbers of instances.
Result<Attributes> EncodeAttributes(const GeOperator& op);

// An operator with the node's name, instances and attributes, whose ports are in slot order.
Result<ge::Operator> DecodeOperator(const Node& node);

}  // namespace openatc
