// The float ends of an integer matrix product: rows become bytes, and sums become floats.
#pragma once

#include <cstdint>

#include "kernels/int/int_gemm.h"
#include "kernels/vector/activation.h"

namespace openatc {

// It includes 0, and both ends are NaN if any value is.
struct ValueRange {
  float low = 0;
  float high = 0;
};

ValueRange FindRange(const float* x, int64_t count);

// A byte stands for scale * (byte - zero_point).
struct RowLevels {
  float scale = 0;
  int32_t zero_point = 0;
  // Of those differences over the row. Only weights with zero points need it.
  int32_t sum = 0;
};

// Spreads the row's own range over all bytes. A row that is not finite gets a scale of NaN.
RowLevels QuantizeRow(const float* x, int64_t count, uint8_t* y);

// C = activation(sums in real units + bias + residual).
struct SumScaling {
  const RowLevels* rows = nullptr;
  int64_t rows_stride = 1;  // 0 if all rows have the same levels
  const float* column_scales = nullptr;
  const int32_t* column_sums = nullptr;
  const int32_t* column_zero_points = nullptr;  // or null
  const float* bias = nullptr;                  // or null
  const float* residual = nullptr;              // or null; laid out as C
  Activation activation = {};
  float* c = nullptr;
  int64_t c_stride = 0;
};

void ScaleSums(const SumScaling& scaling, const IntSums& sums);

}  // namespace openatc
