#include "opp/matmul/linear.h"

#include "opp/fused_activation.h"
#include "register/reg_op.h"

namespace openatc {
namespace {

// The weights as [K, N].
Result<Shape> MatrixShape(const Shape& weights, const Attributes& attrs) {
  const std::string& layout = attrs.String("layout");
  if (layout == kRowsLayout && weights.rank() == 2) return weights;
  if (layout == kColumnsLayout && weights.rank() == 2) return Shape{weights[1], weights[0]};
  const int64_t columns = attrs.Int("columns");
  if (layout == kPanelsLayout && columns >= 0 && attrs.Float("scale") == 1 &&
      weights == Shape{CeilDiv(columns, kPanelColumns), weights[1], kPanelColumns}) {
    return Shape{weights[1], columns};
  }
  return Invalid("weights {} do not have the layout \"{}\"", weights, layout);
}

Status InferLinear(InferContext& c) {
  RETURN_IF_ERROR(FusedActivationOf(c.attrs()).status());
  ASSIGN_OR_RETURN(const Shape matrix, MatrixShape(c.shape(1), c.attrs()));
  Shape y = c.shape(0);
  if (y.rank() < 1 || ProvablyDiffer(y[-1], matrix[0])) {
    return Invalid("cannot multiply {} by {}: the inner sizes differ", y, matrix);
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

class LinearKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(args_.activation, FusedActivationOf(c.attrs()));
    const Dims x = c.dims(0);
    args_.m = Product(DimsRef(x).drop_back());
    args_.k = args_.a_stride = x.back();
    args_.n = args_.c_stride = args_.residual_stride = c.output_dims(0).back();
    c.ReportWork(static_cast<double>(args_.m * args_.n) * static_cast<double>(args_.k));
    is_packed_ = c.attrs().String("layout") == kPanelsLayout;
    if (!is_packed_) c.RequestScratch(PackedSize(args_.k, args_.n) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (!is_packed_) {
      PackB(WeightMatrix(c.input(1), c.attrs()), c.scratch<float>(), c.attrs().Float("scale"),
            &c.pool());
    }
    args_.a = c.input<float>(0);
    args_.packed_b = is_packed_ ? c.input<float>(1) : c.scratch<float>();
    args_.bias = c.input<float>(2);
    args_.residual = c.input<float>(3);
    args_.c = c.output<float>(0);
    Gemm(args_, &c.pool());
    return OkStatus();
  }

 private:
  GemmArgs args_;
  bool is_packed_ = false;
};

REG_OP(Linear)
    .Doc("A product with constant weights, with bias, residual and activation.")
    .INPUT(x, "f32")
    .INPUT(weights, "f32")
    .OPTIONAL_INPUT(bias, "f32")
    .OPTIONAL_INPUT(residual, "f32")
    .OUTPUT(y, "f32")
    .ATTR(layout, String, kRowsLayout)
    .ATTR(columns, Int, 0)
    .ATTR(scale, Float, 1.0)
    .With(FusedActivationAttrs)
    .Infer(InferLinear)
    .Kernel<LinearKernel>();

}  // namespace

StridedMatrix WeightMatrix(const Tensor& weights, const Attributes& attrs) {
  const auto* data = weights.data<float>();
  const int64_t rows = weights.dim(0);
  const int64_t columns = weights.dim(1);
  if (attrs.String("layout") == kRowsLayout) return {data, rows, columns, columns, 1};
  return {data, columns, rows, 1, columns};
}

}  // namespace openatc
