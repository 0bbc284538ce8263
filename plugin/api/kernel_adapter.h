// An operator whose kernel came through openatc/kernel_c.h, as an OpDef.
#pragma once

#include <memory>

#include "plugin/ge/custom_op_def.h"

namespace openatc {

// Gives `def` the state and kernel of the operator's openatc_kernel.
void AttachApiKernel(const std::shared_ptr<const CustomOp>& op, OpDef& def);

}  // namespace openatc
