// Determinants and inverses, by Gaussian elimination in doubles.
#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/data/scalar.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status CheckSquare(const Shape& shape) {
  if (shape.rank() < 2 || ProvablyDiffer(shape[-1], shape[-2])) {
    return Invalid("the input is {}", shape).Fix("give square matrices in the last two axes");
  }
  return OkStatus();
}

Status InferDet(InferContext& c) {
  RETURN_IF_ERROR(CheckSquare(c.shape(0)));
  return c.SetShape(0, c.shape(0).DropBack(2));
}

// Makes the first n columns of n rows upper triangular, with partial pivoting, and returns their
// determinant. What lies under the diagonal is left as it was.
double Eliminate(double* matrix, int64_t n, int64_t width) {
  double product = 1;
  for (int64_t column = 0; column < n; ++column) {
    double* top = matrix + column * width;
    double* pivot = top;
    for (double* row = top + width; row < matrix + n * width; row += width) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + width, pivot);
    product *= pivot != top ? -top[column] : top[column];
    if (top[column] == 0) continue;
    for (double* row = top + width; row < matrix + n * width; row += width) {
      const double factor = row[column] / top[column];
      for (int64_t k = column + 1; k < width; ++k) row[k] -= factor * top[k];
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
      WriteDouble(y.dtype(), y.raw(), i, Eliminate(matrices.data() + i * n * n, n, n));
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

Status InferInverse(InferContext& c) {
  RETURN_IF_ERROR(CheckSquare(c.shape(0)));
  return SameShape(c);
}

// Turns [matrix | identity] into [anything | inverse]. That of a singular matrix is not finite.
void Solve(double* rows, int64_t n) {
  const int64_t width = 2 * n;
  Eliminate(rows, n, width);
  for (int64_t i = n - 1; i >= 0; --i) {
    double* row = rows + (i * width);
    for (int64_t below = i + 1; below < n; ++below) {
      for (int64_t k = n; k < width; ++k) row[k] -= row[below] * rows[(below * width) + k];
    }
    for (int64_t k = n; k < width; ++k) row[k] /= row[i];
  }
}

Status RunInverse(RunContext& c) {
  const Tensor& x = c.input(0);
  const int64_t n = x.dim(-1);
  std::vector<double> work(2 * x.size());
  const auto place = [n](int64_t element) { return element + (element / n * n); };
  c.ParallelFor(x.size() / (n * n), n * n * n, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * n * n; first < end * n * n; first += n * n) {
      for (int64_t i = first; i < first + (n * n); ++i) work[place(i)] = x.DoubleAt(i);
      for (int64_t i = 0; i < n; ++i) work[place(first + (i * n) + i) + n] = 1;
      Solve(&work[place(first)], n);
      for (int64_t i = first; i < first + (n * n); ++i) {
        WriteDouble(x.dtype(), c.output(0).raw(), i, work[place(i) + n]);
      }
    }
  });
  return OkStatus();
}

REG_OP(Inverse)
    .Doc("The inverse of each square matrix.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .DATATYPE(T, kFloatTypes)
    .Infer(InferInverse)
    .UnboundedWork()
    .Kernel(RunInverse);

}  // namespace
}  // namespace openatc
