#pragma once

#include <cstdint>

namespace openatc {

// to[row * to_stride + i] = from[row * from_stride + i] * scales[i], or a copy if `scales` is null.
void ScaleRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
               const float* scales, float* to, int64_t to_stride);

// For each column, as before the convolutions of a pre-activation network.
struct ColumnNorm {
  const float* means;
  const float* scales;
  const float* shifts;
};

// The same with relu((from - mean) * scale + shift), each step of which is rounded.
void NormalizeRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride,
                   const ColumnNorm& norm, float* to, int64_t to_stride);

// Whether this CPU's tiles multiply bfloat16 numbers where they lie. Only then may rows be rounded.
bool MultipliesRoundedRows();
void RoundRows(const float* from, int64_t rows, int64_t columns, int64_t from_stride, uint16_t* to,
               int64_t to_stride);

}  // namespace openatc
