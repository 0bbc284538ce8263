// A kernel that came through openatc/kernel_c.h.
#pragma once

#include "openatc/kernel_c.h"
#include "register/definition/op_def.h"

namespace openatc {

// Only its callbacks, for the library that is loading.
KernelDef AdaptKernel(const openatc_kernel& kernel);

}  // namespace openatc
