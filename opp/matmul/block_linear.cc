// BlockLinear is a Linear whose weights are a BlockMatrix.
#include "kernels/gemm/block_gemm.h"
#include "opp/matmul/linear.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum BlockLinearInput : uint8_t { kScales = kLinearResidual + 1, kZeroPoints };

BlockMatrix MatrixOf(const Attributes& attrs) {
  return {.k = attrs.Int("depth"),
          .n = attrs.Int("columns"),
          .bits = attrs.Int("bits"),
          .block_size = attrs.Int("block_size"),
          .may_round_rows = attrs.Bool("may_round_rows")};
}

Status InferBlockLinear(InferContext& c) {
  const BlockMatrix b = MatrixOf(c.attrs());
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  if (!is_size(b.k) || !is_size(b.n) || !is_size(b.block_size) || (b.bits != 4 && b.bits != 8) ||
      b.block_size % BlockMatrix::kBlockStep != 0 ||
      c.shape(kLinearWeights) != Shape{b.Panels(), b.Words(), kPanelColumns} ||
      c.shape(kScales) != Shape{b.Panels(), b.Blocks(), kPanelColumns} ||
      (c.has_input(kZeroPoints) && c.shape(kZeroPoints) != c.shape(kScales))) {
    return Invalid("weights {} and scales {} are no {} x {} matrix of {} bits in blocks of {}",
                   c.shape(kLinearWeights), c.shape(kScales), b.k, b.n, b.bits, b.block_size);
  }
  return InferLinearOf(c, {b.k, b.n});
}

class BlockLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_, PrepareLinear(c));
    matrix_ = MatrixOf(c.attrs());
    c.RequestScratch(BlockGemmScratch(args_.m, matrix_, c.threads()));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.a = c.input<float>(kLinearInput);
    BindEpilogue(c, args_);
    matrix_.words = c.input<int32_t>(kLinearWeights);
    matrix_.scales = c.input<float>(kScales);
    matrix_.zero_points = c.input<uint8_t>(kZeroPoints);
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
    .INPUT(scales, "f32")
    .OPTIONAL_INPUT(zero_points, "u8")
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
