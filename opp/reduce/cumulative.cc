// Running sums and products.
#include <algorithm>
#include <cmath>

#include "opp/elementwise/map_elements.h"
#include "opp/reduce/axis.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferCumulative(InferContext& c) {
  if (ProvablyDiffer(c.shape(1).NumElements(), 1)) {
    return Invalid("axis has shape {}, but must be one number", c.shape(1)).Fix("make it a scalar");
  }
  if (const Tensor* axis = c.constant(1)) {
    RETURN_IF_ERROR(NormalizeAxis(axis->IntAt(0), c.shape(0).rank()).status());
  }
  return SameShape(c);
}

template <bool kMultiplies>
Status RunCumulative(RunContext& c) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.input(1).IntAt(0), c.input(0).rank()));
  const AxisSplit split = SplitAround(c.input(0).dims(), axis);
  const bool exclusive = c.attrs().Bool("exclusive");
  const bool reverse = c.attrs().Bool("reverse");
  const auto run = [&]<typename T>(T) {
    const T* x = c.input<T>(0);
    T* y = c.output<T>(0);
    ForEachLanes(split, c.pool(), [&](Lanes lanes) {
      // Floats gather in double, so that a long line does not drift.
      using Total =
          std::conditional_t<std::is_floating_point_v<T>, double, decltype(Wrapping(T{}))>;
      Total totals[kMaxLanes];
      std::fill_n(totals, lanes.count, kMultiplies ? 1 : 0);
      for (int64_t step = 0; step < split.count; ++step) {
        const int64_t at = lanes.input + (reverse ? split.count - 1 - step : step) * split.inner;
        for (int64_t j = 0; j < lanes.count; ++j) {
          const Total before = totals[j];
          totals[j] = kMultiplies ? before * x[at + j] : before + x[at + j];
          y[at + j] = static_cast<T>(exclusive ? before : totals[j]);
        }
      }
    });
  };
  return Dispatch<float, double, int32_t, int64_t, uint32_t, uint64_t>(c.input(0).dtype(), run);
}

void Cumulative(OpDeclaration& op) {
  op.INPUT(x, "T").INPUT(axis, "I").OUTPUT(y, "T").ATTR(exclusive, Int, 0).ATTR(reverse, Int, 0);
  op.DATATYPE(T, kAccumulatedTypes).DATATYPE(I, kIndexTypes);
  op.Infer(InferCumulative).ViaFloat().InPlace({0});
}

REG_OP(CumSum)
    .Doc("Running sums along an axis.")
    .With(Cumulative)
    .Continuous()
    .Kernel(RunCumulative<false>);
REG_OP(CumProd)
    .Doc("Running products along an axis.")
    .With(Cumulative)
    .Continuous()
    .Kernel(RunCumulative<true>);

// log(exp(a) + exp(b))
double LogOfSum(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

Status InferLogCumSumExp(InferContext& c) {
  RETURN_IF_ERROR(AxisOf(c).status());
  return SameShape(c);
}

Status RunLogCumSumExp(RunContext& c) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.input(0).rank()));
  const AxisSplit split = SplitAround(c.input(0).dims(), axis);
  return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
    const T* x = c.input<T>(0);
    T* y = c.output<T>(0);
    ForEachLanes(split, c.pool(), [&](Lanes lanes) {
      double totals[kMaxLanes];
      std::fill_n(totals, lanes.count, -HUGE_VAL);
      for (int64_t step = 0; step < split.count; ++step) {
        const int64_t at = lanes.input + step * split.inner;
        for (int64_t j = 0; j < lanes.count; ++j) {
          totals[j] = LogOfSum(totals[j], x[at + j]);
          y[at + j] = static_cast<T>(totals[j]);
        }
      }
    });
  });
}

REG_OP(LogCumSumExp)
    .Doc("The logarithms of the running sums of exp(x) along an axis.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .ATTR(axis, Int, 0)
    .DATATYPE(T, kFloatTypes)
    .Infer(InferLogCumSumExp)
    .ViaFloat()
    .InPlace({0})
    .Continuous()
    .Kernel(RunLogCumSumExp);

}  // namespace
}  // namespace openatc
