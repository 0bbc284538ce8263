// Many rows repay widening a slice of narrow weights for the float kernel.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace openatc {

// In bytes.
int64_t WidenedGemmScratch(int threads);

// Gemm, with what `widen` gives in place of `args.packed_b`. The scratch is aligned to 64 bytes.
void WidenedGemm(const GemmArgs& args, PanelWidener widen, void* scratch, ThreadPool& pool);

}  // namespace openatc
