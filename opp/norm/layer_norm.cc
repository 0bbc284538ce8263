// Normalisation over all axes from one on. Statistics are always kept in float32 or wider, so
// "stash_type" changes nothing.
#include "kernels/vector/normalize.h"
#include "kernels/vector/transpose.h"
#include "opp/broadcast_to.h"
#include "opp/norm/lines.h"
#include "opp/shape/row_inputs.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The inputs of all the operators here. Those that lack one leave it out.
enum Input : uint8_t { kX, kScale, kBias, kResidual };

Status InferLayerNorm(InferContext& c) {
  const Shape& x = c.shape(kX);
  // An axis equal to the rank leaves rows of one element.
  int64_t axis = c.attrs().Int("axis");
  if (axis != x.rank()) {
    ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
  }
  if (c.has_input(kScale)) RETURN_IF_ERROR(ExpectBroadcastsTo(c.shape(kScale), x, "the scale"));
  if (c.has_input(kBias)) RETURN_IF_ERROR(ExpectBroadcastsTo(c.shape(kBias), x, "the bias"));
  if (c.has_input(kResidual) && ProvablyDiffer(c.shape(kResidual), x)) {
    return Invalid("the residual is {}, but the input is {}", c.shape(kResidual), x);
  }
  Shape statistics = x;
  for (; axis < x.rank(); ++axis) statistics.Set(axis, 1);
  RETURN_IF_ERROR(c.SetShape(1, statistics));
  RETURN_IF_ERROR(c.SetShape(2, statistics));
  return c.SetShape(0, x);
}

template <bool kCenters>
class LayerNormKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    dims_ = c.dims(kX);
    const int64_t axis = c.attrs().Int("axis");
    const DimsRef row = DimsRef(dims_).drop_front(axis < 0 ? axis + dims_.size() : axis);
    args_ = {.rows = Product(DimsRef(dims_).drop_back(row.size())),
             .columns = Product(row),
             .epsilon = c.attrs().Float("epsilon"),
             .centers = kCenters};
    for (const int input : {kScale, kBias}) {
      if (!c.has_input(input)) continue;
      const Dims dims = c.dims(input);
      strides_[input - kScale] = BroadcastStrides(dims, dims_.size());
      if (Product(dims) != args_.columns ||
          Product(DimsRef(dims).take_back(row.size())) != args_.columns) {
        spreads_ = true;
      }
    }
    if (spreads_) c.RequestScratch(2 * Product(dims_) * SizeOf(c.dtype(kX)));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (c.input(kX).dtype() != DType::kF32 || spreads_) {
      return DispatchFloat(c.input(kX).dtype(), [&]<typename T>(T) { RunPlain<T>(c); });
    }
    args_.x = c.input<float>(kX);
    args_.scale = c.input<float>(kScale);
    args_.bias = c.input<float>(kBias);
    args_.residual = c.input<float>(kResidual);
    args_.y = c.output<float>(0);
    args_.mean = c.output<float>(1);
    args_.inverse_deviation = c.output<float>(2);
    LayerNorm(args_, &c.pool());
    return OkStatus();
  }

 private:
  template <typename T>
  const T* Parameter(RunContext& c, int input) const {
    if (!spreads_ || !c.has_input(input)) return c.input<T>(input);
    T* spread = c.scratch<T>() + ((input - kScale) * Product(dims_));
    CopyStrided(c.input<T>(input), spread, sizeof(T), dims_, strides_[input - kScale], &c.pool());
    return spread;
  }

  template <typename T>
  void RunPlain(RunContext& c) const {
    const T* scale = Parameter<T>(c, kScale);
    const T* bias = Parameter<T>(c, kBias);
    const T* x = c.input<T>(kX);
    const T* residual = c.input<T>(kResidual);
    T* y = c.output<T>(0);
    const int64_t count = args_.columns;
    c.ParallelFor(args_.rows, 8 * count, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t first = row * count;
        const auto element = [&](int64_t i) -> T {
          return residual != nullptr ? x[first + i] + residual[first + i] : x[first + i];
        };
        const Statistics statistics = StatisticsOf(count, element, kCenters);
        const double factor = statistics.InverseDeviation(args_.epsilon);
        if (c.has_output(1)) c.output<float>(1)[row] = static_cast<float>(statistics.mean);
        if (c.has_output(2)) c.output<float>(2)[row] = static_cast<float>(factor);
        for (int64_t i = 0, at = spreads_ ? first : 0; i < count; ++i, ++at) {
          const double value = (element(i) - statistics.mean) * factor;
          y[first + i] =
              (scale != nullptr ? value * scale[at] : value) + (bias != nullptr ? bias[at] : 0);
        }
      }
    });
  }

  LayerNormArgs args_;
  Dims dims_;
  // Whether the scale or the bias is other than one value for each column. Both are then spread
  // over the input's shape, through these strides.
  bool spreads_ = false;
  Dims strides_[2];
};

void OverTrailingAxes(OpDeclaration& op) {
  op.INPUT(X, "T").OPTIONAL_INPUT(Scale, "T").OUTPUT(Y, "T").DATATYPE(T, kFloatTypes);
  op.ATTR(axis, Int, -1).ATTR(epsilon, Float, 1e-5).ATTR(stash_type, Int, 1);
  op.ViaFloat().InPlace({kX}).Infer(InferLayerNorm);
  // The scale and the bias broadcast, so they may have rows too.
  op.RowInputs([](const Node& node) -> SmallVector<int, 2> {
    if (!IsAlongLastAxis(node)) return {};
    return {kX, kScale, kBias, kResidual};
  });
}

REG_OP(LayerNormalization)
    .Doc("Normalises over the axes from `axis` on, then scales and shifts.")
    .With(OverTrailingAxes)
    .OPTIONAL_INPUT(B, "T")
    .OPTIONAL_OUTPUT(Mean, "f32")
    .OPTIONAL_OUTPUT(InvStdDev, "f32")
    .Continuous()
    .Kernel<LayerNormKernel<true>>();

REG_OP(RMSNormalization)
    .Doc("Divides by the root mean square over the axes from `axis` on, then scales.")
    .With(OverTrailingAxes)
    .Continuous()
    .Kernel<LayerNormKernel<false>>();

// LayerNormalization of X + residual, which have one shape. Neither may also be the scale or bias.
REG_OP(AddLayerNormalization)
    .Doc("LayerNormalization of the sum of two tensors.")
    .With(OverTrailingAxes)
    .OPTIONAL_INPUT(B, "T")
    .INPUT(residual, "T")
    .Continuous()
    .Kernel<LayerNormKernel<true>>();

}  // namespace
}  // namespace openatc
