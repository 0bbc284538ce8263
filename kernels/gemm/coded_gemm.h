// Float matrix products with weights of 4 bits that pick from a table, as bitsandbytes' NF4 and
// FP4.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace openatc {

inline constexpr int64_t kCodes = 16;

// A K x N matrix of scale * table[code], in panels of 16 columns. A byte holds the codes of two
// rows of one column, the first in its upper half.
struct CodedMatrix {
  const uint8_t* codes = nullptr;  // [panels][K / 2][16]
  const float* scales = nullptr;   // [panels][K / block_size][16]
  const float* table = nullptr;    // kCodes values
  int64_t block_size = 2;          // even, and divides K
};

// Gemm, with `b` in place of `args.packed_b`. The scratch is that of WidenedGemm.
void CodedGemm(const GemmArgs& args, const CodedMatrix& b, void* scratch, ThreadPool& pool);

}  // namespace openatc
