// (A - zero points) * (B - zero points) for matrices of bytes, signed or not, that may change in
// every run. The sums are exact, and wrap around.
#pragma once

#include <cstdint>

#include "graph/data/dense_tensor.h"
#include "kernels/int/int_gemm.h"

namespace openatc {

class CentredProduct {
 public:
  // At most kColumnStep columns of B, times consecutive rows of A.
  struct Tile {
    IntMatrix b;
    const int32_t* b_zero_points = nullptr;  // one for each column
    int64_t first_row = 0;
    int64_t rows = 0;
    int32_t* y = nullptr;
    int64_t y_stride = 0;
  };

  CentredProduct() = default;
  // A is `rows` by `k`.
  CentredProduct(int64_t rows, int64_t k, int threads);

  int64_t scratch_bytes() const { return bytes_at_ + (rows_ * stride_); }

  // Comes before the tiles that read the row.
  void StageRow(const Tensor& a, int64_t row, int32_t zero_point, uint8_t* scratch) const;
  void RunTile(const Tile& tile, int worker, uint8_t* scratch) const;

 private:
  int64_t rows_ = 0;
  int64_t k_ = 0;
  // The scratch holds each worker's packed columns and what IntGemm needs, then two terms for
  // each row of A, then A as unsigned bytes.
  int64_t packed_bytes_ = 0;
  int64_t worker_bytes_ = 0;
  int64_t terms_at_ = 0;
  int64_t bytes_at_ = 0;
  int64_t stride_ = 0;
};

}  // namespace openatc
