// Softmax, LogSoftmax and Hardmax, along one axis.
#include "kernels/vector/softmax.h"

#include <cmath>

#include "opp/norm/lines.h"
#include "opp/shape/row_inputs.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum class Form : uint8_t { kSoft, kLog, kHard };

Status InferSoftmax(InferContext& c) {
  RETURN_IF_ERROR(NormalizeAxis(c.attrs().Int("axis"), c.shape(0).rank()).status());
  return SameShape(c);
}

template <typename T>
void ComputeLine(Form form, const T* x, T* y, int64_t count, int64_t stride) {
  const int64_t end = count * stride;
  // The first of the largest, where NaN is larger than all.
  int64_t peak = 0;
  for (int64_t i = 0; i < end && !std::isnan(x[peak]); i += stride) {
    if (x[i] > x[peak] || std::isnan(x[i])) peak = i;
  }
  if (form == Form::kHard) {
    for (int64_t i = 0; i < end; i += stride) y[i] = i == peak ? 1 : 0;
    return;
  }
  const T largest = x[peak];
  T others = largest - largest;  // NaN if that is not finite
  for (int64_t i = 0; i < end; i += stride) others += i == peak ? 0 : std::exp(x[i] - largest);
  const T sum = 1 + others;
  const T log_sum = std::log1p(others);
  for (int64_t i = 0; i < end; i += stride) {
    y[i] = form == Form::kLog ? (x[i] - largest) - log_sum : std::exp(x[i] - largest) / sum;
  }
}

template <Form kForm>
class SoftmaxKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.shape(0).rank()));
    split_ = SplitAtAxis(c.dims(0), axis);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (kForm != Form::kHard && c.input(0).dtype() == DType::kF32) {
      Softmax(c.input<float>(0), c.output<float>(0), split_, kForm == Form::kLog, &c.pool());
      return OkStatus();
    }
    return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
      ForEachLine(c.pool(), split_, [&](int64_t first) {
        ComputeLine(kForm, c.input<T>(0) + first, c.output<T>(0) + first, split_.count,
                    split_.inner);
      });
    });
  }

 private:
  AxisSplit split_;
};

void AlongOneAxis(OpDeclaration& op) {
  op.INPUT(input, "T").OUTPUT(output, "T").ATTR(axis, Int, -1).DATATYPE(T, kFloatTypes);
  op.ViaFloat().InPlace({0}).Infer(InferSoftmax).RowInputs(RowsIfAlongLastAxis);
}

REG_OP(Softmax)
    .Doc("exp(x), divided by its sum along an axis.")
    .With(AlongOneAxis)
    .Continuous()
    .Kernel<SoftmaxKernel<Form::kSoft>>();
REG_OP(LogSoftmax)
    .Doc("The logarithm of Softmax.")
    .With(AlongOneAxis)
    .Continuous()
    .Kernel<SoftmaxKernel<Form::kLog>>();
REG_OP(Hardmax)
    .Doc("1 at the first maximum along an axis, and 0 elsewhere.")
    .With(AlongOneAxis)
    .Kernel<SoftmaxKernel<Form::kHard>>();

}  // namespace
}  // namespace openatc
