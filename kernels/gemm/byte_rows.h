// Products with a BlockMatrix on integer dot products, for rows of A that may be rounded to bytes.
#pragma once

#include <cstdint>
#include <numeric>

#include "kernels/gemm/block_gemm.h"

namespace openatc {

// Part of a row of A, within one block of B, as scale * level.
struct BytePiece {
  static constexpr int64_t kMaxValues = 32;

  // For 4-bit weights, the even values come first, and the odd ones from the middle on: a word's
  // low nibbles meet four of the former, and its high nibbles four of the latter.
  int8_t levels[kMaxValues];
  float scale;  // NaN if a value is not finite
  int32_t negated_sum;
};

inline int64_t ValuesPerPiece(const BlockMatrix& b) {
  return b.Blocks() > 1 ? std::gcd(b.block_size, BytePiece::kMaxValues) : BytePiece::kMaxValues;
}

// Writes the pieces of a row of `b.k` floats, `stride` pieces apart.
void RoundRow(const float* a, const BlockMatrix& b, BytePiece* pieces, int64_t stride);

// In bytes.
int64_t ByteRowsScratch(int64_t m, const BlockMatrix& b);
void MultiplyByteRows(const GemmArgs& args, const BlockMatrix& b, void* scratch, ThreadPool& pool);

}  // namespace openatc
