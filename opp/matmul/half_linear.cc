// HalfLinear is a Linear whose weights have the layout of PackB, in half floats.
#include "base/cpu.h"
#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/half_gemm.h"
#include "kernels/gemm/paired_weights.h"
#include "opp/denormals.h"
#include "opp/matmul/linear.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferHalfLinear(InferContext& c) {
  const Shape& weights = c.shape(kLinearWeights);
  const int64_t columns = c.attrs().Int("columns");
  if (columns < 0 || columns > INT32_MAX || weights.rank() != 3 ||
      weights != Shape{DivideUp(columns, kPanelColumns), weights[1], kPanelColumns}) {
    return Invalid("weights {} are no packed matrix of {} columns", weights, columns);
  }
  if (c.has_input(kHalfPairingTail)) {
    const int64_t depth = weights[1].is_constant() ? weights[1].value() : 0;
    if (depth <= 0 || depth > INT32_MAX || depth % kPairedStep != 0 ||
        c.shape(kHalfPairingTail) != Shape{PairedShape{depth, columns, depth}.tail_size()}) {
      return Invalid("a pairing of {} does not fit weights {}", c.shape(kHalfPairingTail), weights);
    }
  }
  return InferLinearOf(c, {weights[1], columns});
}

class HalfLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_, PrepareLinear(c));
    may_flush_ = MayFlushDenormals(c.constant(kLinearBias), args_.activation);
    c.RequestScratch(HalfGemmScratch(args_.m, c.threads()));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.a = c.input<float>(kLinearInput);
    const auto* tail = c.input<float>(kHalfPairingTail);
    args_.has_finite_b = tail != nullptr;
    if (tail != nullptr && PairsRows(args_.m))
      args_.pairing = PairingOfTail({args_.k, args_.n, args_.k}, tail, args_.m);
    BindEpilogue(c, args_);
    const FlushDenormals flush(may_flush_);
    HalfGemm(args_, StoredFloatsOf(c.input(kLinearWeights)), c.scratch(), c.pool());
    return OkStatus();
  }

 private:
  GemmArgs args_;
  bool may_flush_ = false;
};

REG_OP(HalfLinear)
    .Doc("A float32 Linear whose weights are stored as half floats.")
    .INPUT(x, "f32")
    .INPUT(weights, "W")
    .With(LinearEpilogue)
    .OPTIONAL_INPUT(pairing, "f32")
    .DATATYPE(W, kHalfTypes)
    .REQUIRED_ATTR(columns, Int)
    .Infer(InferHalfLinear)
    .Continuous()
    .Kernel<HalfLinearKernel>();

}  // namespace
}  // namespace openatc
