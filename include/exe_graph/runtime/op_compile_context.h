// The context of Compile. Tensors have types and shapes, with -1 for a free dim, and data where
// they are constant.
#pragma once

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert {

class OpCompileContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
};

}  // namespace gert
