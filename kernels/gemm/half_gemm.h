// Float matrix products whose weights are stored as half floats.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/stored_floats.h"

namespace openatc {

// In bytes.
int64_t HalfGemmScratch(int64_t m, int threads);

// Gemm, with `b` in place of `args.packed_b`. It has the same layout, in halves, and is not scaled
// even where `args.pairing` is set.
void HalfGemm(const GemmArgs& args, StoredFloats b, void* scratch, ThreadPool& pool);

}  // namespace openatc
