// A row of A, in the form in which it meets the words of a BlockMatrix.
#pragma once

#include <cstdint>

#include "kernels/gemm/block_gemm.h"

namespace openatc {

// A part of one block, short enough that its sums fit 32 bits.
struct RowPiece {
  int32_t block;
  int32_t words;
  float scale;  // NaN if a value is not finite
  float sum;    // of the values, before that scale
};

struct StagedRow {
  // Floats or, if the matrix lets rows be rounded, pairs of 16-bit integers: a word's lower half's
  // rows, each with its upper half's. Either is padded with zeros to whole words.
  const void* values = nullptr;
  const RowPiece* pieces = nullptr;
  const RowPiece* pieces_end = nullptr;
};

int64_t StagedRowBytes(const BlockMatrix& b);
StagedRow StageRow(const float* a, const BlockMatrix& b, void* memory);

}  // namespace openatc
