#include "opp/quantize/exact_product.h"

#include <algorithm>

#include "kernels/gemm.h"
#include "opp/elementwise/map_elements.h"

namespace openatc {

Centring::Centring(DimsRef dims, DimsRef zero_point_dims)
    : loop_(dims, {{Dims(dims.begin(), dims.end()), 1},
                   {Dims(zero_point_dims.begin(), zero_point_dims.end()), 1}}) {}

void Centring::Run(const Tensor& x, const Tensor* zero_point, float* y, ThreadPool& pool) const {
  // Flipping the top bit of a signed byte adds 128, which cancels in the difference.
  const uint8_t flip = x.dtype() == DType::kI8 ? 0x80 : 0;
  const uint8_t zero = 0;
  const void* zero_points = zero_point != nullptr ? zero_point->raw<void>() : &zero;
  loop_.Run({x.raw(), zero_points}, pool, 1, [&](const BroadcastSpan& span) {
    const uint8_t* values = span.operand<uint8_t>(0);
    const uint8_t* zeros = span.operand<uint8_t>(1);
    MapElements(y + span.offset, span.size, [=](int64_t i) {
      return static_cast<float>((values[i] ^ flip) - (zeros[i] ^ flip));
    });
  });
}

void ExactProduct::Run(FunctionRef<void(int64_t row, float* values)> read_b,
                       Workspace& workspace) const {
  for (int64_t row = 0; row < m; ++row) std::fill_n(c + row * c_stride, n, 0);
  for (int64_t first_term = 0; first_term < k; first_term += kDepth) {
    const int64_t depth = std::min(kDepth, k - first_term);
    for (int64_t term = 0; term < depth; ++term) {
      read_b(first_term + term, workspace.b + term * kColumns);
    }
    PackB({workspace.b, depth, n, kColumns}, workspace.packed_b);
    for (int64_t first_row = 0; first_row < m; first_row += kRows) {
      const int64_t rows = std::min(kRows, m - first_row);
      Gemm({.m = rows,
            .n = n,
            .k = depth,
            .a = a + first_row * k + first_term,
            .a_stride = k,
            .packed_b = workspace.packed_b,
            .c = workspace.sums,
            .c_stride = kColumns});
      for (int64_t row = 0; row < rows; ++row) {
        int32_t* totals = c + (first_row + row) * c_stride;
        const float* sums = workspace.sums + row * kColumns;
        MapElements(totals, n, [=](int64_t j) {
          return Wrapping(totals[j]) + Wrapping(static_cast<int32_t>(sums[j]));
        });
      }
    }
  }
}

}  // namespace openatc
