// CodedLinear multiplies by a CodedMatrix.
#include "kernels/gemm/coded_gemm.h"
#include "kernels/gemm/widened_gemm.h"
#include "opp/recurrent/expect_shape.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kCodeBytes, kScales, kTable };

Status InferCodedLinear(InferContext& c) {
  const int64_t depth = c.attrs().Int("depth");
  const int64_t columns = c.attrs().Int("columns");
  const int64_t block_size = c.attrs().Int("block_size");
  if (depth <= 0 || columns <= 0 || block_size <= 0 || block_size % 2 != 0 ||
      depth % block_size != 0) {
    return Invalid("there is no {} x {} matrix in blocks of {}", depth, columns, block_size);
  }
  const Dim panels = CeilDiv(columns, kPanelColumns);
  const Shape rows = c.shape(kX).DropBack(1);
  RETURN_IF_ERROR(ExpectShape(c, kX, rows.Append({depth}), "the input"));
  RETURN_IF_ERROR(ExpectShape(c, kCodeBytes, {panels, depth / 2, kPanelColumns}, "codes"));
  RETURN_IF_ERROR(ExpectShape(c, kScales, {panels, depth / block_size, kPanelColumns}, "scales"));
  RETURN_IF_ERROR(ExpectShape(c, kTable, {kCodes}, "table"));
  return c.SetShape(0, rows.Append({columns}));
}

class CodedLinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    args_.k = args_.a_stride = c.attrs().Int("depth");
    args_.n = args_.c_stride = c.attrs().Int("columns");
    args_.m = Product(c.dims(kX)) / args_.k;
    block_size_ = c.attrs().Int("block_size");
    c.RequestScratch(WidenedGemmScratch(c.threads()));
    c.ReportWork(static_cast<double>(args_.m * args_.n) * static_cast<double>(args_.k));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    args_.a = c.input<float>(kX);
    args_.c = c.output<float>(0);
    const CodedMatrix matrix{c.input<uint8_t>(kCodeBytes), c.input<float>(kScales),
                             c.input<float>(kTable), block_size_};
    CodedGemm(args_, matrix, c.scratch(), c.pool());
    return OkStatus();
  }

 private:
  GemmArgs args_;
  int64_t block_size_ = 0;
};

REG_OP(CodedLinear)
    .Doc("A float product whose 4-bit weights pick from a table, with a scale for each block.")
    .INPUT(x, "f32")
    .INPUT(codes, "u8")
    .INPUT(scales, "f32")
    .INPUT(table, "f32")
    .OUTPUT(y, "f32")
    .REQUIRED_ATTR(depth, Int)
    .REQUIRED_ATTR(columns, Int)
    .REQUIRED_ATTR(block_size, Int)
    .Infer(InferCodedLinear)
    .RowInputs([](const Node&) -> SmallVector<int, 2> { return {0}; })
    .UnboundedWork()
    .Continuous()
    .Kernel<CodedLinearKernel>();

}  // namespace
}  // namespace openatc
