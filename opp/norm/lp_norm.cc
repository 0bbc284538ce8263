// LpNormalization.
#include <cmath>

#include "opp/norm/lines.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferLpNormalization(InferContext& c) {
  const int64_t p = c.attrs().Int("p");
  if (p != 1 && p != 2) return Invalid("p is {}, and must be 1 or 2", p);
  RETURN_IF_ERROR(AxisOf(c).status());
  return SameShape(c);
}

template <typename T>
void NormalizeLine(const T* x, T* y, int64_t count, int64_t stride, bool squares) {
  Wider<T> norm = 0;
  for (int64_t i = 0; i < count * stride; i += stride) {
    const Wider<T> value = x[i];
    norm += squares ? value * value : std::fabs(value);
  }
  if (squares) norm = std::sqrt(norm);
  const Wider<T> factor = norm == 0 ? 1 : 1 / norm;
  for (int64_t i = 0; i < count * stride; i += stride) y[i] = static_cast<T>(x[i] * factor);
}

Status RunLpNormalization(RunContext& c) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.input(0).rank()));
  const AxisSplit split = SplitAtAxis(c.input(0).dims(), axis);
  const bool squares = c.attrs().Int("p") == 2;
  return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
    ForEachLine(c.pool(), split, [&](int64_t first) {
      NormalizeLine(c.input<T>(0) + first, c.output<T>(0) + first, split.count, split.inner,
                    squares);
    });
  });
}

REG_OP(LpNormalization)
    .Doc("Divides by the 1-norm or the 2-norm along an axis. Zeros stay zeros.")
    .INPUT(input, "T")
    .OUTPUT(output, "T")
    .ATTR(axis, Int, -1)
    .ATTR(p, Int, 2)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .InPlace({0})
    .Infer(InferLpNormalization)
    .Continuous()
    .Kernel(RunLpNormalization);

}  // namespace
}  // namespace openatc
