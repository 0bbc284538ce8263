// Which of its operator's kernels a node gets, by its device and element types.
#pragma once

#include <string_view>

#include "register/definition/op_def.h"

namespace openatc {

// The first that fits, on the node's own device unless another is given. The error lists those that
// there are.
Result<const KernelDef*> ChooseKernel(const Node& node, std::string_view device = "");

// The compiler's last step for a node: its operator's `verify`, and its kernel's `compile`.
Status CompileNode(Node& node);

// For a kernel that was chosen, and whose state was made, by the types that the model records.
Status CheckTypesAsRecorded(const PrepareContext& c);

// For a kernel whose registration does not fit the node's operator, as `what` says.
Status KernelMisfit(const Node& node, const KernelDef& kernel, std::string_view what);

}  // namespace openatc
