// The float32 register tiles of 64-bit Arm.
#pragma once

#include "kernels/gemm/gemm_core.h"

namespace openatc {

#ifdef __aarch64__
// A GemmStripFunction for up to 6 rows.
void RunNeonStrip(const GemmStrip& strip);
#endif

}  // namespace openatc
