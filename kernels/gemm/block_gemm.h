// Float matrix products with 4- or 8-bit weights that have a scale for each block of rows.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/stored_floats.h"

namespace openatc {

// A K x N matrix of scale * (level - zero point), in panels of 16 columns. A word holds the levels
// of consecutive rows of one column, the first in its lowest bits.
struct BlockMatrix {
  // Blocks hold whole words.
  static constexpr int64_t kBlockStep = 8;

  int64_t RowsPerWord() const { return 32 / bits; }
  int64_t Words() const { return DivideUp(k, RowsPerWord()); }
  int64_t Blocks() const { return DivideUp(k, block_size); }
  int64_t Panels() const { return DivideUp(n, kPanelColumns); }

  int64_t k = 0;
  int64_t n = 0;
  int64_t bits = 4;
  int64_t block_size = kBlockStep;
  const int32_t* words = nullptr;        // [panels][words][16]
  StoredFloats scales;                   // [panels][blocks][16]
  const uint8_t* zero_points = nullptr;  // as the scales, or null for the middle level
  // Whether A may be rounded to bytes, with a scale for every 32 values or fewer.
  bool rounds_rows = false;
};

// In bytes.
int64_t BlockGemmScratch(int64_t m, const BlockMatrix& b, int threads);

// Gemm, with `b` in place of `args.packed_b`.
void BlockGemm(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool);

}  // namespace openatc
