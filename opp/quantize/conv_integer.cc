// ConvInteger: a convolution of (x - x_zero_point) with (w - w_zero_point), as a matrix product
// whose rows are output channels and whose columns are output pixels.
#include <algorithm>

#include "opp/conv/conv_layer.h"
#include "opp/quantize/byte_types.h"
#include "opp/quantize/centred_product.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Result<ConvLayer> LayerOf(const OperandContext& c) {
  return ConvLayer::Read(c.attrs(), c.shape(1), WindowSpec::Direction::kForward);
}

Status InferConvInteger(InferContext& c) {
  ASSIGN_OR_RETURN(const ConvLayer layer, LayerOf(c));
  if (c.has_input(2) && ProvablyDiffer(c.shape(2).NumElements(), 1)) {
    return Invalid("the input's zero point has shape {}", c.shape(2)).Fix("make it a scalar");
  }
  if (c.has_input(3) && ProvablyDiffer(c.shape(3).NumElements(), 1) &&
      ProvablyDiffer(c.shape(3), Shape{c.shape(1)[0]})) {
    return Invalid("the zero point of the weights {} has shape {}", c.shape(1), c.shape(3))
        .Fix("give one for all weights, or one for each output channel");
  }
  ASSIGN_OR_RETURN(const Shape y, layer.Infer(c.shape(0), ImageLayout::kChannelsFirst));
  return c.SetShape(0, y);
}

class ConvIntegerKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const ConvLayer layer, LayerOf(c));
    shape_ = layer.Place(c.shape(0), ImageLayout::kChannelsFirst);
    const SlidingWindow& window = shape_.window;
    const int64_t pixels = window.output_pixels();
    ASSIGN_OR_RETURN(sources_, Tensor::Allocate(DType::kI64, {window.taps(), pixels}));
    auto* sources = sources_.data<int64_t>();
    std::fill_n(sources, sources_.size(), kPadding);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      ForEachTap(window, pixel,
                 [&](int64_t source, int64_t tap) { sources[tap * pixels + pixel] = source; });
    }

    depth_ = shape_.group_inputs() * window.taps();
    product_ = CentredProduct(shape_.output_channels, depth_, c.threads());
    c.RequestScratch(product_.scratch_bytes() + (c.threads() * depth_ * kColumnStep));
    c.ReportWork(shape_.multiply_adds(), Multiplier::kInt8);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    c.ParallelFor(shape_.output_channels, depth_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        product_.StageRow(c.input(1), row, ZeroPointAt(c, 3, row), c.scratch<uint8_t>());
      }
    });
    const int64_t tiles = DivideUp(sources_.dim(1), kColumnStep);
    c.pool().Run(shape_.window.batch * shape_.groups * tiles, [&](int64_t task, int worker) {
      RunTile(c, task / tiles, task % tiles * kColumnStep, worker);
    });
    return OkStatus();
  }

 private:
  static constexpr int64_t kPadding = -1;

  static int32_t ZeroPointAt(const RunContext& c, int input, int64_t channel) {
    if (!c.has_input(input)) return 0;
    return static_cast<int32_t>(c.input(input).IntAt(channel % c.input(input).size()));
  }

  // `group` counts through the whole batch.
  void RunTile(RunContext& c, int64_t group, int64_t first_pixel, int worker) const {
    const int64_t taps = sources_.dim(0);
    const int64_t pixels = sources_.dim(1);
    const int64_t columns = std::min(kColumnStep, pixels - first_pixel);
    const int64_t plane_size = shape_.window.input_pixels();
    const int8_t* planes = c.input(0).raw<int8_t>() + (group * shape_.group_inputs() * plane_size);
    const int32_t zero_point = ZeroPointAt(c, 2, 0);
    const auto padding = static_cast<int8_t>(zero_point);
    int8_t* gathered =
        c.scratch<int8_t>() + product_.scratch_bytes() + (worker * depth_ * kColumnStep);
    for (int64_t row = 0; row < depth_; ++row) {
      const int8_t* plane = planes + (row / taps * plane_size);
      const int64_t* sources = sources_.raw<int64_t>() + (row % taps * pixels) + first_pixel;
      for (int64_t j = 0; j < columns; ++j) {
        gathered[(row * kColumnStep) + j] = sources[j] == kPadding ? padding : plane[sources[j]];
      }
    }
    int32_t zero_points[kColumnStep];
    std::fill_n(zero_points, columns, zero_point);
    const int64_t channels = shape_.group_outputs();
    product_.RunTile(
        {.b = {gathered, depth_, columns, kColumnStep, 1, c.input(0).dtype() == DType::kU8},
         .b_zero_points = zero_points,
         .first_row = group % shape_.groups * channels,
         .rows = channels,
         .y = c.output<int32_t>(0) + (group * channels * pixels) + first_pixel,
         .y_stride = pixels},
        worker, c.scratch<uint8_t>());
  }

  ConvShape shape_;
  Tensor sources_;  // the input pixel under each tap, for each output pixel
  int64_t depth_ = 0;
  CentredProduct product_;
};

REG_OP(ConvInteger)
    .Doc("Convolution of 8-bit integers less their zero points, summed in int32.")
    .INPUT(x, "T1")
    .INPUT(w, "T2")
    .OPTIONAL_INPUT(x_zero_point, "T1")
    .OPTIONAL_INPUT(w_zero_point, "T2")
    .OUTPUT(y, "i32")
    .With(WindowAttributes)
    .ATTR(group, Int, 1)
    .DATATYPE(T1, kByteTypes)
    .DATATYPE(T2, kByteTypes)
    .Infer(InferConvInteger)
    .UnboundedWork()
    .Kernel<ConvIntegerKernel>();

}  // namespace
}  // namespace openatc
