#include "passes/quantize/quantized_matrix.h"

#include <algorithm>
#include <cmath>

#include "kernels/gemm/block_gemm.h"
#include "kernels/int/int_gemm.h"
#include "kernels/int/int_linear.h"
#include "kernels/vector/transpose.h"
#include "opp/matmul/linear.h"
#include "passes/quantize/byte_tensors.h"

namespace openatc {
namespace {

constexpr TypeSet kSignedLevels{DType::kI8, DType::kI4, DType::kI2};
constexpr TypeSet kUnsignedLevels{DType::kU8, DType::kU4, DType::kU2};

// The lowest and highest of all levels and zero points.
std::pair<int, int> SpanOf(const QuantizedMatrix& matrix) {
  const uint8_t flip = matrix.is_signed ? 0x80 : 0;
  uint8_t low = UINT8_MAX;
  uint8_t high = 0;
  for (const uint8_t byte : ArrayRef(matrix.levels.raw<uint8_t>(), matrix.levels.size())) {
    low = std::min<uint8_t>(low, byte ^ flip);
    high = std::max<uint8_t>(high, byte ^ flip);
  }
  const auto [least, most] = std::ranges::minmax(matrix.zero_points);
  return {std::min(low - flip, least), std::max(high - flip, most)};
}

}  // namespace

std::optional<QuantizedMatrix> QuantizedMatrix::Read(const Node& linear) {
  const Node* node = DequantizerOfConstants(linear.input(kLinearWeights));
  if (node == nullptr || IsPacked(linear.attrs)) return std::nullopt;
  QuantizedMatrix matrix{.levels = *node->input(0)->constant()};
  const DType dtype = matrix.levels.dtype();
  matrix.is_signed = kSignedLevels.Has(dtype);
  if ((!matrix.is_signed && !kUnsignedLevels.Has(dtype)) || matrix.levels.size() == 0) {
    return std::nullopt;
  }
  const int k_axis = linear.attrs.String("layout") == kRowsLayout ? 0 : 1;
  matrix.k = matrix.block_size = matrix.levels.dim(k_axis);
  matrix.n = matrix.levels.dim(1 - k_axis);
  matrix.k_stride = k_axis == 0 ? matrix.n : 1;
  matrix.n_stride = k_axis == 0 ? 1 : matrix.k;

  const Tensor& scales = *node->input(1)->constant();
  int64_t block_stride = 0;
  int64_t column_stride = 0;
  if (scales.size() != 1) {
    const int64_t block_size = node->attrs.Int("block_size");
    const bool is_along_k = (node->attrs.Int("axis") + 2) % 2 == k_axis;
    if (is_along_k != (block_size > 0)) return std::nullopt;
    if (is_along_k) matrix.block_size = std::min(block_size, matrix.k);
    block_stride = k_axis == 0 ? matrix.n : 1;
    column_stride = k_axis == 0 ? 1 : matrix.blocks();
  }
  const Tensor* zero_points = node->input(2) != nullptr ? node->input(2)->constant() : nullptr;
  const float factor = linear.attrs.Float("scale");
  for (int64_t column = 0; column < matrix.n; ++column) {
    for (int64_t block = 0; block < matrix.blocks(); ++block) {
      const int64_t index = (block * block_stride) + (column * column_stride);
      matrix.scales.push_back(static_cast<float>(scales.DoubleAt(index) * factor));
      matrix.zero_points.push_back(
          zero_points != nullptr ? static_cast<int32_t>(zero_points->IntAt(index)) : 0);
    }
  }
  return matrix;
}

std::optional<QuantizedMatrix> QuantizedMatrix::Quantize(const StridedMatrix& weights, float scale,
                                                         int highest) {
  Result<Tensor> levels = Tensor::Allocate(DType::kI8, {weights.n, weights.k});
  if (!levels.ok() || levels->size() == 0) return std::nullopt;
  QuantizedMatrix matrix{.levels = *std::move(levels),
                         .k = weights.k,
                         .n = weights.n,
                         .k_stride = 1,
                         .n_stride = weights.k,
                         .block_size = weights.k,
                         .zero_points = std::vector<int32_t>(weights.n)};
  std::vector<float> panel(kPanelColumns * weights.k);
  for (int64_t first = 0; first < weights.n; first += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, weights.n - first);
    CopyStrided(weights.data + (first * weights.n_stride), panel.data(), sizeof(float),
                Dims{columns, weights.k}, Dims{weights.n_stride, weights.k_stride});
    for (int64_t j = 0; j < columns; ++j) {
      const float* column = panel.data() + (j * weights.k);
      const ValueRange range = FindRange(column, weights.k);
      const double largest = std::max(range.high, -range.low);
      if (!std::isfinite(largest)) return std::nullopt;
      const double inverse = largest > 0 ? highest / largest : 0;
      matrix.scales.push_back(static_cast<float>(largest / highest * scale));
      // Truncating a positive number spares a call for each weight.
      std::transform(
          column, column + weights.k, matrix.levels.data<int8_t>() + ((first + j) * weights.k),
          [=](float weight) {
            return static_cast<int8_t>(static_cast<int>((weight * inverse) + 128.5) - 128);
          });
    }
  }
  return matrix;
}

Result<IntWeights> PackIntWeights(const QuantizedMatrix& matrix) {
  IntWeights weights{.scales = Tensor::Of<float>({matrix.n}, matrix.scales)};
  ASSIGN_OR_RETURN(weights.packed,
                   Tensor::Allocate(DType::kI8, {PackedIntSize(matrix.k, matrix.n)}));
  ASSIGN_OR_RETURN(weights.sums, Tensor::Allocate(DType::kI32, {matrix.n}));
  PackInts({matrix.levels.raw<int8_t>(), matrix.k, matrix.n, matrix.k_stride, matrix.n_stride,
            !matrix.is_signed},
           weights.packed.data<int8_t>(), weights.sums.data<int32_t>());
  std::vector<int32_t> zero_points = matrix.zero_points;
  for (int32_t& zero_point : zero_points) zero_point -= matrix.is_signed ? 0 : 128;
  if (llvm::any_of(zero_points, [](int32_t zero_point) { return zero_point != 0; })) {
    weights.zero_points = Tensor::Of<int32_t>({matrix.n}, zero_points);
  }
  return weights;
}

Result<BlockWeights> PackBlockWeights(const QuantizedMatrix& matrix) {
  // The values decide, not their type: 4-bit levels also arrive as bytes.
  const auto [low, high] = SpanOf(matrix);
  const bool is_narrow = matrix.is_signed ? low >= -8 && high < 8 : high < 16;
  const BlockMatrix shape{.k = matrix.k,
                          .n = matrix.n,
                          .bits = is_narrow ? 4 : 8,
                          .block_size = RoundUpTo(matrix.block_size, BlockMatrix::kBlockStep)};
  const int middle = 1 << (shape.bits - 1);
  const int offset = matrix.is_signed ? middle : 0;
  const int64_t words = shape.Words();
  const int64_t blocks = shape.Blocks();

  BlockWeights weights{.bits = shape.bits, .block_size = shape.block_size};
  ASSIGN_OR_RETURN(weights.words,
                   Tensor::Zeros(DType::kI32, {shape.Panels(), words, kPanelColumns}));
  ASSIGN_OR_RETURN(weights.scales,
                   Tensor::Zeros(DType::kF32, {shape.Panels(), blocks, kPanelColumns}));
  ASSIGN_OR_RETURN(Tensor zero_points, Tensor::Zeros(DType::kU8, weights.scales.dims()));
  for (int64_t column = 0; column < matrix.n; ++column) {
    const auto place = [&](int64_t index, int64_t count) {
      return (((column / kPanelColumns * count) + index) * kPanelColumns) +
             (column % kPanelColumns);
    };
    for (int64_t row = 0, index = 0; index < words; ++index) {
      uint32_t word = 0;
      for (int64_t shift = 0; shift < 32 && row < matrix.k; shift += shape.bits, ++row) {
        word |= static_cast<uint32_t>(matrix.Level(row, column) + offset) << shift;
      }
      weights.words.raw<uint32_t>()[place(index, words)] = word;
    }
    for (int64_t block = 0; block < blocks; ++block) {
      weights.scales.raw<float>()[place(block, blocks)] = matrix.scales[(column * blocks) + block];
      zero_points.raw<uint8_t>()[place(block, blocks)] =
          matrix.zero_points[(column * blocks) + block] + offset;
    }
  }
  if (llvm::any_of(matrix.zero_points, [&](int32_t level) { return level + offset != middle; })) {
    weights.zero_points = std::move(zero_points);
  }
  return weights;
}

}  // namespace openatc
