// The instruction sets that a kernel compiled at run time may need.
#pragma once

#include <string_view>
#include <vector>

namespace openatc::acl {

struct InstructionSet {
  std::string_view macro;  // which the compiler defines if it may use the set
  std::string_view name;   // stored with the kernel
  bool is_present;
};

// The architecture, without a macro, and then the sets that a compiler uses unasked, or that
// kernels use through intrinsics.
std::vector<InstructionSet> InstructionSets();

}  // namespace openatc::acl
