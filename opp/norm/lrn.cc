// Local response normalisation: each element over a power of the squares in nearby channels.
#include <algorithm>
#include <cmath>

#include "kernels/vector/elementwise.h"
#include "opp/norm/lines.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferLrn(InferContext& c) {
  if (c.shape(0).rank() < 2) {
    return Invalid("the input is {}, and needs the axes [N, C, ...]", c.shape(0));
  }
  if (c.attrs().Int("size") < 1) return Invalid("size {} is not positive", c.attrs().Int("size"));
  return SameShape(c);
}

class LrnKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    split_ = SplitAtAxis(c.dims(0), 1);
    size_ = c.attrs().Int("size");
    weight_ = c.attrs().Float("alpha") / static_cast<double>(size_);
    bias_ = c.attrs().Float("bias");
    beta_ = c.attrs().Float("beta");
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
      c.ParallelFor(split_.outer * split_.count, 8 * split_.inner, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane) {
          ComputePlane(c.input<T>(0) + (plane * split_.inner), plane % split_.count,
                       c.output<T>(0) + (plane * split_.inner));
        }
      });
    });
  }

 private:
  template <typename T>
  void ComputePlane(const T* x, int64_t channel, T* y) const {
    const int64_t area = split_.inner;
    std::fill_n(y, area, T{0});
    const int64_t last = std::min(split_.count - 1 - channel, size_ / 2);
    for (int64_t other = -std::min(channel, (size_ - 1) / 2); other <= last; ++other) {
      const T* from = x + (other * area);
      for (int64_t i = 0; i < area; ++i) y[i] += from[i] * from[i];
    }
    for (int64_t i = 0; i < area; ++i) y[i] = bias_ + (weight_ * y[i]);
    RaiseToMinusBeta(y);
    for (int64_t i = 0; i < area; ++i) y[i] *= x[i];
  }

  template <typename T>
  void RaiseToMinusBeta(T* y) const {
    if constexpr (std::is_same_v<T, float>) {
      if (bias_ > 0 && weight_ >= 0 && beta_ != 0) {
        const float exponent = -beta_;
        Unary(UnaryOp::kLog, y, y, split_.inner);
        SelectBinary(BinaryOp::kMul, Operands::kRowScalar)(y, &exponent, y, split_.inner);
        return Unary(UnaryOp::kExp, y, y, split_.inner);
      }
    }
    for (int64_t i = 0; i < split_.inner; ++i) y[i] = std::pow(y[i], -beta_);
  }

  AxisSplit split_;
  int64_t size_ = 0;
  double weight_ = 0;
  float bias_ = 0;
  float beta_ = 0;
};

REG_OP(LRN)
    .Doc("Divides by a power of the summed squares of neighbouring channels.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .REQUIRED_ATTR(size, Int)
    .ATTR(alpha, Float, 0.0001)
    .ATTR(beta, Float, 0.75)
    .ATTR(bias, Float, 1.0)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferLrn)
    .UnboundedWork()
    .Continuous()
    .Kernel<LrnKernel>();

}  // namespace
}  // namespace openatc
