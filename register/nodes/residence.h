// Which of a node's values lie in the memory of a device.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// The built-in operators that move a value. Their nodes are placed on the device.
inline constexpr std::string_view kCopyToDevice = "CopyToDevice";
inline constexpr std::string_view kCopyToHost = "CopyToHost";

inline bool IsDeviceCopy(const Node& node) {
  return node.Is(kCopyToDevice) || node.Is(kCopyToHost);
}

// Both lists are empty for a node on the CPU.
struct Residence {
  bool IsInputOnDevice(int index) const { return index < inputs.size() && inputs[index]; }
  bool IsOutputOnDevice(int index) const { return index < outputs.size() && outputs[index]; }

  SmallVector<bool, 8> inputs;
  SmallVector<bool, 8> outputs;
};

// As it would be with the node on `device`, where an empty one is the CPU. If the node has no
// kernel there, the error lists those that it has.
Result<Residence> ResidenceOn(std::string_view device, const Node& node);

}  // namespace openatc
