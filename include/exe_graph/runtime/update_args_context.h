// The context of UpdateHostArgs. Tensors have the addresses that Execute is about to see; an
// output that Execute sizes has none yet.
#pragma once

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert {

class UpdateArgsContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
};

}  // namespace gert
