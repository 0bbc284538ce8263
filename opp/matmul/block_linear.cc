// BlockLinear is a Linear whose weights are a BlockMatrix.
#include "kernels/gemm/block_gemm.h"
#include "opp/matmul/linear.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

BlockMatrix MatrixOf(const Attributes& attrs) {
  return {.k = attrs.Int("depth"),
          .n = attrs.Int("columns"),
          .bits = attrs.Int("bits"),
          .block_size = attrs.Int("block_size"),
          .rounds_rows = attrs.Int("may_round_rows") == kRoundToBytes};
}

Status InferBlockLinear(InferContext& c) {
  const BlockMatrix b = MatrixOf(c.attrs());
  if (c.has_input(kBlockScales) == c.has_input(kBlockHalfScales)) {
    return Invalid("the weights need one set of scales");
  }
  const Shape& scales = c.shape(c.has_input(kBlockScales) ? kBlockScales : kBlockHalfScales);
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  if (!is_size(b.k) || !is_size(b.n) || !is_size(b.block_size) || (b.bits != 4 && b.bits != 8) ||
      b.block_size % BlockMatrix::kBlockStep != 0 ||
      c.shape(kLinearWeights) != Shape{b.Panels(), b.Words(), kPanelColumns} ||
      scales != Shape{b.Panels(), b.Blocks(), kPanelColumns} ||
      (c.has_input(kBlockZeroPoints) && c.shape(kBlockZeroPoints) != scales)) {
    return Invalid("weights {} and scales {} are no {} x {} matrix of {} bits in blocks of {}",
                   c.shape(kLinearWeights), scales, b.k, b.n, b.bits, b.block_size);
  }
  return InferLinearOf(c, {b.k, b.n});
}

class BlockLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_, PrepareLinear(c));
    matrix_ = MatrixOf(c.attrs());
    if (matrix_.rounds_rows) c.ReportWork(c.multiply_adds(), Multiplier::kInt8);
    c.RequestScratch(BlockGemmScratch(args_.m, matrix_, c.threads()));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.a = c.input<float>(kLinearInput);
    BindEpilogue(c, args_);
    matrix_.words = c.input<int32_t>(kLinearWeights);
    matrix_.scales =
        StoredFloatsOf(c.input(c.has_input(kBlockScales) ? kBlockScales : kBlockHalfScales));
    matrix_.zero_points = c.input<uint8_t>(kBlockZeroPoints);
    BlockGemm(args_, matrix_, c.scratch(), c.pool());
    return OkStatus();
  }

 private:
  GemmArgs args_;
  BlockMatrix matrix_;
};

REG_OP(BlockLinear)
    .Doc("A float Linear whose weights take 4 or 8 bits, with a scale for each block.")
    .INPUT(x, "f32")
    .INPUT(weights, "i32")
    .With(LinearEpilogue)
    .OPTIONAL_INPUT(scales, "f32")
    .OPTIONAL_INPUT(zero_points, "u8")
    .OPTIONAL_INPUT(half_scales, "S")
    .DATATYPE(S, kHalfTypes)
    .REQUIRED_ATTR(depth, Int)
    .REQUIRED_ATTR(columns, Int)
    .REQUIRED_ATTR(bits, Int)
    .REQUIRED_ATTR(block_size, Int)
    .ATTR(may_round_rows, Int, 0)
    .Infer(InferBlockLinear)
    .Continuous()
    .Kernel<BlockLinearKernel>();

}  // namespace
}  // namespace openatc
