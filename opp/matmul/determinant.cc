#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/data/scalar.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferDet(InferContext& c) {
  const Shape& shape = c.shape(0);
  if (shape.rank() < 2 || ProvablyDiffer(shape[-1], shape[-2])) {
    return Invalid("the input is {}", shape).Fix("give square matrices in the last two axes");
  }
  return c.SetShape(0, shape.DropBack(2));
}

// Gaussian elimination with partial pivoting, in place.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t column = 0; column < n; ++column) {
    double* top = matrix + column * n;
    double* pivot = top;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + n, pivot);
    product *= pivot != top ? -top[column] : top[column];
    if (top[column] == 0) continue;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      const double factor = row[column] / top[column];
      for (int64_t k = column + 1; k < n; ++k) row[k] -= factor * top[k];
    }
  }
  return product;
}

Status RunDet(RunContext& c) {
  const int64_t n = c.input(0).dim(-1);
  std::vector<double> matrices = c.input(0).ToDoubles();
  Tensor& y = c.output(0);
  c.ParallelFor(y.size(), n * n * n, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      WriteDouble(y.dtype(), y.raw(), i, Determinant(matrices.data() + i * n * n, n));
    }
  });
  return OkStatus();
}

REG_OP(Det)
    .Doc("The determinant of each square matrix.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .DATATYPE(T, kFloatTypes)
    .Infer(InferDet)
    .UnboundedWork()
    .Kernel(RunDet);

}  // namespace
}  // namespace openatc
