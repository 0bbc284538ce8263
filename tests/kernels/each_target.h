#pragma once

#include <gtest/gtest.h>

#include "kernels/simd/isa.h"

namespace openatc {

// Runs `body` once on each instruction set that this CPU supports.
template <typename Body>
void ForEachTarget(Body body) {
  const Isa outer = ActiveIsa();
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512, Isa::kAmx}) {
    if (isa > SupportedIsa()) break;
    SCOPED_TRACE(IsaName(isa));
    CapIsa(isa);
    body();
  }
  CapIsa(outer);
}

}  // namespace openatc
