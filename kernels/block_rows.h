// A row of floats as 16-bit integers, in the order in which it meets the words of a BlockMatrix.
#pragma once

#include <cstdint>

#include "kernels/block_gemm.h"

namespace openatc {

// A part of one block, short enough that its sums fit 32 bits.
struct RowPiece {
  int32_t block;
  int32_t words;
  float scale;  // NaN if a value is not finite
  float sum;    // of the integers
};

struct RoundedRow {
  // For each word, the integers for its lower half's rows, each paired with the upper half's.
  const int32_t* pairs = nullptr;
  const RowPiece* pieces = nullptr;
  const RowPiece* pieces_end = nullptr;
};

int64_t RoundedRowBytes(const BlockMatrix& b);
RoundedRow RoundRow(const float* a, const BlockMatrix& b, void* memory);

}  // namespace openatc
