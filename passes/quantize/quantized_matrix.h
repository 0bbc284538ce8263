// The weights of a Linear as 8-bit or narrower levels, and their packed forms.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "kernels/gemm/gemm.h"

namespace openatc {

// A K x N matrix of scale * (level - zero point), with one of each for a block of a column's rows.
struct QuantizedMatrix {
  // Of a Linear whose weights come from a DequantizeLinear of constants.
  static std::optional<QuantizedMatrix> Read(const Node& linear);
  // Into the levels from -highest to highest, with a scale for each column. Nothing if a weight is
  // not finite.
  static std::optional<QuantizedMatrix> Quantize(const StridedMatrix& weights, float scale,
                                                 int highest);

  int64_t blocks() const { return (k + block_size - 1) / block_size; }
  int Level(int64_t row, int64_t column) const {
    const uint8_t byte = levels.raw<uint8_t>()[(row * k_stride) + (column * n_stride)];
    return is_signed ? static_cast<int8_t>(byte) : byte;
  }

  Tensor levels;  // a byte each
  bool is_signed = true;
  int64_t k = 0;
  int64_t n = 0;
  int64_t k_stride = 0;
  int64_t n_stride = 0;
  int64_t block_size = 0;
  std::vector<float> scales;  // [N][blocks]
  std::vector<int32_t> zero_points;
};

// The inputs of an IntLinear, for a matrix of one block.
struct IntWeights {
  Tensor packed;
  Tensor scales;
  Tensor sums;
  Tensor zero_points;  // undefined if all are 0
};
Result<IntWeights> PackIntWeights(const QuantizedMatrix& matrix);

// The inputs of a BlockLinear, for a matrix of one block or of blocks that hold whole words.
struct BlockWeights {
  int64_t bits = 0;
  int64_t block_size = 0;
  Tensor words;
  Tensor scales;
  Tensor zero_points;  // undefined if all are the middle level
};
Result<BlockWeights> PackBlockWeights(const QuantizedMatrix& matrix);

}  // namespace openatc
