// How a custom operator is written as a node.
//
// The node's values follow the order of the ports, with one slot for a static port (null if it is
// absent) and one for each value of a dynamic port. What the IR has no place for goes into
// attributes whose names begin with "ge.", which offline models store.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "register/definition/op_def.h"

namespace openatc {

// What a kernel's `compile` left for its `make_state`, as a tensor of bytes.
inline constexpr std::string_view kSerializedAttr = "ge.serialized";
// For each output, the DType that the source model claims, or kUndefined.
inline constexpr std::string_view kTypeHintsAttr = "ge.type_hints";
// The attributes that the node has only by default, where the kernel applies defaults itself.
inline constexpr std::string_view kLeftToKernelAttr = "ge.left_to_kernel";
// Before the name of an attribute that is not declared, and whose kind does not imply its type.
inline constexpr std::string_view kTypeOfPrefix = "ge.type_of.";
// The number of slots of each port.
inline std::string_view CountsAttr(PortSide side) {
  return side == PortSide::kInput ? "ge.input_counts" : "ge.output_counts";
}

inline bool IsBookkeeping(std::string_view attr) { return attr.starts_with("ge."); }
bool IsLeftToKernel(const Node& node, std::string_view attr);

// Where each port's slots begin, and then where the last one's end. Also checks that the node has
// the values that its operator requires.
Result<std::vector<int>> SlotStarts(const Node& node, PortSide side);
// The same, as the port of each slot.
Result<std::vector<const PortDef*>> PortsOfSlots(const Node& node, PortSide side);

// Of an attribute that the node has.
AttrType TypeOfAttr(const Node& node, const std::string& attr);
// The value of one of the node's attributes, if that is an element type or a list of them.
std::optional<SmallVector<DType>> DTypesOfAttr(const Node& node, const std::string& attr);

}  // namespace openatc
