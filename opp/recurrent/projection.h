// The linear maps of a recurrent layer, in floats, doubles or 8-bit integers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// Rows that start `stride` elements apart.
template <typename T>
struct StridedRows {
  T* operator[](int64_t row) const { return data + (row * stride); }
  StridedRows FromRow(int64_t row) const { return {(*this)[row], stride}; }
  StridedRows FromColumn(int64_t column) const { return {data + column, stride}; }
  StridedRows<const T> AsConst() const { return {data, stride}; }

  T* data = nullptr;
  int64_t stride = 0;
};

struct Workspace {
  ThreadPool* pool = nullptr;
  std::byte* scratch = nullptr;  // Only an IntProjection needs it.
};

// Weights of 8 bits, whose input is quantised by its range.
class IntProjection {
 public:
  static constexpr int64_t kAlignment = 64;  // of the scratch

  // Takes one direction of `levels`, which is [direction][input][output]. A scale and a zero point
  // serve a direction, or one of its outputs.
  static Result<IntProjection> Pack(const Tensor& levels, const Tensor& scales,
                                    const Tensor& zero_points, int64_t direction,
                                    bool rows_share_range);
  // For up to so many rows. A multiple of kAlignment.
  static int64_t ScratchBytes(int64_t rows, int64_t inputs, int threads);

  // As Projection's, for rows of `x` that follow one another without a gap.
  void Apply(int64_t rows, const float* x, StridedRows<float> y, const float* bias,
             bool accumulates, const Workspace& workspace) const;

 private:
  int64_t inputs_ = 0;
  bool rows_share_range_ = false;
  Tensor packed_;
  std::vector<float> scales_;
  std::vector<int32_t> sums_;
  std::vector<int32_t> zero_points_;  // empty if all are 0
};

template <typename T>
struct Projection {
  // y = x times the weights, plus `bias` where there is one, plus y itself if it `accumulates`.
  void Apply(int64_t rows, StridedRows<const T> x, StridedRows<T> y, const T* bias,
             bool accumulates, const Workspace& workspace) const;

  // Floats are packed as kernels/gemm/gemm.h says; doubles are [outputs][inputs].
  const T* weights = nullptr;
  int64_t inputs = 0;
  int64_t outputs = 0;
  const IntProjection* levels = nullptr;  // in place of float weights
};

}  // namespace openatc
