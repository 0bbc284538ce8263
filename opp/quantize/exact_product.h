// Exact products of matrices of 8-bit integers, less their zero points, on the float kernel. A term
// is at most 255 * 255, so a float holds a sum of 256 of them exactly. Those sums add up as
// integers, which wrap around.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "graph/dense_tensor.h"
#include "opp/elementwise/broadcast.h"

namespace openatc {

// Turns an 8-bit tensor into floats, less a zero point that broadcasts to it.
class Centring {
 public:
  Centring() = default;
  Centring(DimsRef dims, DimsRef zero_point_dims);
  // `zero_point` may be null.
  void Run(const Tensor& x, const Tensor* zero_point, float* y, ThreadPool& pool) const;

 private:
  BroadcastLoop loop_;
};

// Up to kColumns columns of C = A * B, on the calling thread.
struct ExactProduct {
  static constexpr int64_t kColumns = 64;
  static constexpr int64_t kDepth = 256;
  static constexpr int64_t kRows = 96;

  struct alignas(64) Workspace {
    float b[kDepth * kColumns];
    float packed_b[kDepth * kColumns];
    float sums[kRows * kColumns];
  };

  // `read_b` writes the `n` values of one row of B.
  void Run(FunctionRef<void(int64_t row, float* values)> read_b, Workspace& workspace) const;

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const float* a = nullptr;  // dense
  int32_t* c = nullptr;
  int64_t c_stride = 0;
};

}  // namespace openatc
