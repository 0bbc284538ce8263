#include "kernels/gemm/block_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/int/int_linear.h"

namespace openatc {
namespace {

constexpr int64_t kMaxPieceRows = 64;

int64_t PaddedRows(const BlockMatrix& b) { return b.Words() * b.RowsPerWord(); }

RowPiece CopyPiece(const float* a, int64_t count, int64_t rows_per_word, float* values) {
  std::fill(std::copy_n(a, count, values), values + RoundUpTo(count, rows_per_word), 0.0F);
  return {.words = static_cast<int32_t>(DivideUp(count, rows_per_word)),
          .scale = 1,
          .sum = std::reduce(a, a + count, 0.0F)};
}

// Writes the pairs of `count` values, padded with zeros to whole words.
RowPiece RoundPiece(const float* a, int64_t count, int64_t rows_per_word, int32_t* pairs) {
  const ValueRange range = FindRange(a, count);
  const double largest = std::max(range.high, -range.low);
  RowPiece piece{.words = static_cast<int32_t>(DivideUp(count, rows_per_word)),
                 .scale = std::numeric_limits<float>::quiet_NaN()};
  int32_t levels[kMaxPieceRows] = {};
  if (std::isfinite(largest)) {
    piece.scale = static_cast<float>(largest / INT16_MAX);
    const double inverse = largest > 0 ? INT16_MAX / largest : 0;
    // Truncating a positive number rounds it without a call.
    constexpr int32_t kOffset = 1 << 15;
    int32_t sum = 0;
    for (int64_t i = 0; i < count; ++i) {
      levels[i] = static_cast<int32_t>((a[i] * inverse) + (kOffset + 0.5)) - kOffset;
      sum += levels[i];
    }
    piece.sum = static_cast<float>(sum);
  }
  const int64_t half = rows_per_word / 2;
  for (int64_t first = 0; first < count; first += rows_per_word) {
    for (int64_t i = first; i < first + half; ++i) {
      *pairs++ = (levels[i] & 0xffff) | (levels[i + half] << 16);
    }
  }
  return piece;
}

}  // namespace

int64_t StagedRowBytes(const BlockMatrix& b) {
  const int64_t pieces = b.Blocks() + (b.k / kMaxPieceRows);
  return (PaddedRows(b) * int64_t{sizeof(float)}) + (pieces * int64_t{sizeof(RowPiece)});
}

StagedRow StageRow(const float* a, const BlockMatrix& b, void* memory) {
  auto* floats = static_cast<float*>(memory);
  auto* pairs = static_cast<int32_t*>(memory);
  auto* const pieces = reinterpret_cast<RowPiece*>(floats + PaddedRows(b));
  RowPiece* next = pieces;
  for (int32_t block = 0; block < b.Blocks(); ++block) {
    const int64_t end = std::min(b.k, (block + 1) * b.block_size);
    for (int64_t row = block * b.block_size; row < end; row += kMaxPieceRows, ++next) {
      const int64_t count = std::min(kMaxPieceRows, end - row);
      *next = b.may_round_rows ? RoundPiece(a + row, count, b.RowsPerWord(), pairs + (row / 2))
                               : CopyPiece(a + row, count, b.RowsPerWord(), floats + row);
      next->block = block;
    }
  }
  return {memory, pieces, next};
}

}  // namespace openatc
