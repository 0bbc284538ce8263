#include "opp/matmul/linear.h"

#include "base/cpu.h"
#include "kernels/gemm/paired_weights.h"
#include "opp/denormals.h"
#include "opp/fused_activation.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The weights as [K, N].
Result<Shape> MatrixShape(const Shape& weights, const Attributes& attrs) {
  const std::string& layout = attrs.String("layout");
  if (layout == kRowsLayout && weights.rank() == 2) return weights;
  if (layout == kColumnsLayout && weights.rank() == 2) return Shape{weights[1], weights[0]};
  const int64_t columns = attrs.Int("columns");
  const bool is_bf16 = layout == kBf16PanelsLayout && attrs.Has("depth");
  if ((is_bf16 || layout == kPanelsLayout) && columns >= 0 && attrs.Float("scale") == 1 &&
      weights.rank() == 3) {
    const Dim depth = is_bf16 ? Dim(attrs.Int("depth")) : weights[1];
    if (weights == Shape{CeilDiv(columns, kPanelColumns), is_bf16 ? CeilDiv(depth, 2) : depth,
                         kPanelColumns}) {
      return Shape{depth, columns};
    }
  }
  if (layout == kPairedPanelsLayout && attrs.Has("depth") && attrs.Float("scale") == 1 &&
      weights.rank() == 1 && weights.is_static()) {
    const PairedShape shape{attrs.Int("depth"), columns, attrs.Int("depth")};
    // Ruling out larger sizes first keeps the product from overflowing.
    if (shape.k > 0 && shape.k % kPairedStep == 0 && columns > 0 &&
        shape.k <= weights[0].value() / columns && weights[0] == shape.size()) {
      return Shape{shape.k, columns};
    }
  }
  return Invalid("weights {} do not have the layout \"{}\"", weights, layout);
}

Status InferLinear(InferContext& c) {
  ASSIGN_OR_RETURN(const Shape matrix, MatrixShape(c.shape(1), c.attrs()));
  return InferLinearOf(c, matrix);
}

class LinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_, PrepareLinear(c));
    args_.is_bf16 = c.attrs().String("layout") == kBf16PanelsLayout;
    if (args_.is_bf16) c.ReportWork(c.multiply_adds(), Multiplier::kBf16);
    is_packed_ = IsPacked(c.attrs());
    may_flush_ = MayFlushDenormals(c.constant(kLinearBias), args_.activation);
    if (!is_packed_) c.RequestScratch(PackedSize(args_.k, args_.n) * sizeof(float));
    is_paired_ = c.attrs().String("layout") == kPairedPanelsLayout;
    args_.has_finite_b = is_paired_;
    args_.pairing.is_used = is_paired_ && PairsRows(args_.m);
    if (is_packed_) args_.sparse_share = SparseShareOf(args_);
    if (args_.NeedsScratch()) c.RequestScratch(c.threads() * GemmScratchBytes());
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (!is_packed_) {
      PackB(WeightMatrix(c.input(1), c.attrs()), c.scratch<float>(), c.attrs().Float("scale"),
            &c.pool());
    }
    args_.a = c.input<float>(0);
    args_.packed_b = is_packed_ ? c.input<float>(1) : c.scratch<float>();
    if (is_paired_) args_.pairing = PairingOf({args_.k, args_.n, args_.k}, args_.packed_b, args_.m);
    if (args_.NeedsScratch()) args_.scratch = c.scratch();
    BindEpilogue(c, args_);
    const FlushDenormals flush(may_flush_);
    Gemm(args_, &c.pool());
    return OkStatus();
  }

 private:
  GemmArgs args_;
  bool is_packed_ = false;
  bool is_paired_ = false;
  bool may_flush_ = false;
};

REG_OP(Linear)
    .Doc("A product with constant weights, with bias, residual and activation.")
    .Version(2)  // Version 1 has no paired weights.
    .INPUT(x, "f32")
    .INPUT(weights, "f32")
    .With(LinearEpilogue)
    .ATTR(layout, String, kRowsLayout)
    .ATTR(columns, Int, 0)
    .OPTIONAL_ATTR(depth, Int)
    .OPTIONAL_ATTR(may_round_rows, Int)
    .ATTR(scale, Float, 1.0)
    .Infer(InferLinear)
    .Continuous()
    .Kernel<LinearKernel>();

}  // namespace

StoredFloats StoredFloatsOf(const Tensor& tensor) {
  if (tensor.dtype() == DType::kF32) return tensor.data<float>();
  return {tensor.raw(), tensor.dtype() == DType::kF16 ? FloatFormat::kF16 : FloatFormat::kBf16};
}

bool IsPacked(const Attributes& linear) {
  return linear.String("layout") != kRowsLayout && linear.String("layout") != kColumnsLayout;
}

StridedMatrix WeightMatrix(const Tensor& weights, const Attributes& attrs) {
  const auto* data = weights.data<float>();
  const int64_t rows = weights.dim(0);
  const int64_t columns = weights.dim(1);
  if (attrs.String("layout") == kRowsLayout) return {data, rows, columns, columns, 1};
  return {data, columns, rows, 1, columns};
}

void LinearEpilogue(OpDeclaration& op) {
  op.RowInputs([](const Node& node) -> SmallVector<int, 2> {
    const Value* residual = node.input(kLinearResidual);
    if (residual == nullptr) return {kLinearInput};
    if (residual->shape() != node.output()->shape()) return {};
    return {kLinearInput, kLinearResidual};
  });
  op.OPTIONAL_INPUT(bias, "f32")
      .OPTIONAL_INPUT(residual, "f32")
      .OUTPUT(y, "f32")
      .With(FusedActivationAttrs);
}

Status InferLinearOf(InferContext& c, const Shape& matrix) {
  RETURN_IF_ERROR(FusedActivationOf(c.attrs()).status());
  Shape y = c.shape(0);
  if (y.rank() < 1 || ProvablyDiffer(y[-1], matrix[0])) {
    return Invalid("cannot multiply {} by {}: the inner sizes differ, on axes {} and 0", y, matrix,
                   y.rank() - 1)
        .Fix("check the input shapes");
  }
  y.Set(y.rank() - 1, matrix[1]);
  if (c.has_input(2) && ProvablyDiffer(c.shape(2).NumElements(), matrix[1])) {
    return Invalid("the bias is {}, for a result of {}", c.shape(2), y);
  }
  if (c.has_input(3) && ProvablyDiffer(c.shape(3).NumElements(), y.NumElements())) {
    return Invalid("the residual is {}, for a result of {}", c.shape(3), y);
  }
  return c.SetShape(0, y);
}

Result<GemmArgs> PrepareLinear(PrepareContext& c) {
  GemmArgs args;
  ASSIGN_OR_RETURN(args.activation, FusedActivationOf(c.attrs()));
  const Dims x = c.dims(kLinearInput);
  args.m = Product(DimsRef(x).drop_back());
  args.k = args.a_stride = x.back();
  args.n = args.c_stride = args.residual_stride = c.output_dims(0).back();
  c.ReportWork(static_cast<double>(args.m * args.n) * static_cast<double>(args.k));
  return args;
}

void BindEpilogue(RunContext& c, GemmArgs& args) {
  args.bias = c.input<float>(kLinearBias);
  args.residual = c.input<float>(kLinearResidual);
  args.c = c.output<float>(0);
}

}  // namespace openatc
