// Many rows repay widening a slice of narrow weights for the float kernel.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace openatc {

// Writes `rows` rows of a panel as floats. `first_row` is a multiple of 8, and there is room for
// the rows up to the next multiple.
using PanelWidener = FunctionRef<void(int64_t panel, int64_t first_row, int64_t rows, float* to)>;

// In bytes.
int64_t WidenedGemmScratch(int threads);

// Gemm, with what `widen` gives in place of `args.packed_b`.
void WidenedGemm(const GemmArgs& args, PanelWidener widen, void* scratch, ThreadPool& pool);

}  // namespace openatc
