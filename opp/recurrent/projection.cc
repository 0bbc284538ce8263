#include "opp/recurrent/projection.h"

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "kernels/gemm/gemm.h"
#include "kernels/int/int_linear.h"
#include "kernels/int/levels.h"
#include "kernels/simd/parallel.h"

namespace openatc {
namespace {

// The scratch holds the rows as bytes, then their levels, and then the product's own.
struct ScratchLayout {
  ScratchLayout(int64_t rows, int64_t inputs)
      : levels_at(RoundUpTo((rows * inputs) + kIntStep, IntProjection::kAlignment)),
        product_at(levels_at +
                   RoundUpTo(rows * int64_t{sizeof(RowLevels)}, IntProjection::kAlignment)) {}

  int64_t levels_at;
  int64_t product_at;
};

}  // namespace

Result<IntProjection> IntProjection::Pack(const Tensor& levels, const Tensor& scales,
                                          const Tensor& zero_points, int64_t direction,
                                          bool rows_share_range) {
  const int64_t inputs = levels.dim(1);
  const int64_t outputs = levels.dim(2);
  const bool is_unsigned = levels.dtype() == DType::kU8;
  IntProjection projection;
  projection.inputs_ = inputs;
  projection.rows_share_range_ = rows_share_range;
  ASSIGN_OR_RETURN(projection.packed_,
                   Tensor::Allocate(DType::kI8, {PackedIntSize(inputs, outputs)}));
  projection.sums_.resize(outputs);
  PackInts({levels.raw<int8_t>() + (direction * inputs * outputs), inputs, outputs, outputs, 1,
            is_unsigned},
           projection.packed_.data<int8_t>(), projection.sums_.data());
  for (int64_t output = 0; output < outputs; ++output) {
    const auto place = [&](const Tensor& values) {
      return values.rank() == 1 ? direction : (direction * outputs) + output;
    };
    projection.scales_.push_back(scales.data<float>()[place(scales)]);
    projection.zero_points_.push_back(static_cast<int32_t>(zero_points.IntAt(place(zero_points))) -
                                      (is_unsigned ? kSignBit : 0));
  }
  if (std::ranges::count(projection.zero_points_, 0) == outputs) projection.zero_points_.clear();
  return projection;
}

int64_t IntProjection::ScratchBytes(int64_t rows, int64_t inputs, int threads) {
  return ScratchLayout(rows, inputs).product_at + (threads * IntGemmScratchBytes(rows, inputs));
}

void IntProjection::Apply(int64_t rows, const float* x, StridedRows<float> y, const float* bias,
                          bool accumulates, const Workspace& workspace) const {
  const ScratchLayout layout(rows, inputs_);
  auto* bytes = reinterpret_cast<uint8_t*>(workspace.scratch);
  auto* levels = reinterpret_cast<RowLevels*>(workspace.scratch + layout.levels_at);
  if (rows_share_range_) std::fill_n(levels, rows, QuantizeRow(x, rows * inputs_, bytes));
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* first = bytes + (row * inputs_);
    if (!rows_share_range_) levels[row] = QuantizeRow(x + (row * inputs_), inputs_, first);
    if (zero_points_.empty()) continue;
    levels[row].sum = std::reduce(first, first + inputs_, int32_t{0}) -
                      (static_cast<int32_t>(inputs_) * levels[row].zero_point);
  }
  std::fill_n(bytes + (rows * inputs_), kIntStep, 0);
  const SumScaling scaling{
      .rows = levels,
      .column_scales = scales_.data(),
      .column_sums = sums_.data(),
      .column_zero_points = zero_points_.empty() ? nullptr : zero_points_.data(),
      .bias = bias,
      .residual = accumulates ? y.data : nullptr,
      .c = y.data,
      .c_stride = y.stride};
  IntGemm(
      {rows, std::ssize(scales_), inputs_, bytes, inputs_, packed_.data<int8_t>(),
       workspace.scratch + layout.product_at},
      [&](const IntSums& sums) { ScaleSums(scaling, sums); }, workspace.pool);
}

template <typename T>
void Projection<T>::Apply(int64_t rows, StridedRows<const T> x, StridedRows<T> y, const T* bias,
                          bool accumulates, const Workspace& workspace) const {
  if constexpr (std::is_same_v<T, float>) {
    if (levels != nullptr) return levels->Apply(rows, x.data, y, bias, accumulates, workspace);
    Gemm({.m = rows,
          .n = outputs,
          .k = inputs,
          .a = x.data,
          .a_stride = x.stride,
          .packed_b = weights,
          .c = y.data,
          .c_stride = y.stride,
          .bias = bias,
          .residual = accumulates ? y.data : nullptr,
          .residual_stride = y.stride},
         workspace.pool);
  } else {
    ForRanges(workspace.pool, rows * outputs, inputs, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / outputs;
        const int64_t column = i % outputs;
        const T start = (accumulates ? y[row][column] : 0) + (bias != nullptr ? bias[column] : 0);
        y[row][column] =
            std::inner_product(x[row], x[row] + inputs, weights + (column * inputs), start);
      }
    });
  }
}

template struct Projection<float>;
template struct Projection<double>;

}  // namespace openatc
