#pragma once

#include "kernels/simd/cpu_features.h"
#include "kernels/simd/isa.h"

namespace openatc {

// Whether the instruction set in use has a dot product of four bytes.
inline bool HasVnni() {
  if (ActiveIsa() >= Isa::kAvx512) return ThisCpu().avx512_vnni;
  // A cap stands for an older CPU, which has none.
  return ActiveIsa() == SupportedIsa() && ThisCpu().avx_vnni;
}

}  // namespace openatc
