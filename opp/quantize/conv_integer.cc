// ConvInteger: a convolution of (x - x_zero_point) with (w - w_zero_point), as a matrix product
// whose rows are output channels and whose columns are output pixels.
#include <algorithm>

#include "opp/conv/conv_layer.h"
#include "opp/quantize/byte_types.h"
#include "opp/quantize/exact_product.h"
#include "register/reg_op.h"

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
    const int64_t zero_points = c.has_input(3) ? Product(c.dims(3)) : 1;
    centre_weights_ = Centring({shape_.output_channels, depth_}, {zero_points, 1});
    threads_ = c.threads();
    c.RequestScratch(threads_ * sizeof(Workspace) + Product(c.dims(1)) * sizeof(float));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    auto* workspaces = c.scratch<Workspace>();
    auto* weights = reinterpret_cast<float*>(workspaces + threads_);
    centre_weights_.Run(c.input(1), c.has_input(3) ? &c.input(3) : nullptr, weights, c.pool());
    const int64_t tiles = (sources_.dim(1) + ExactProduct::kColumns - 1) / ExactProduct::kColumns;
    return Dispatch<int8_t, uint8_t>(c.input(0).dtype(), [&]<typename T>(T) {
      c.pool().Run(shape_.window.batch * shape_.groups * tiles, [&](int64_t task, int worker) {
        RunTile<T>(c, weights, task / tiles, task % tiles * ExactProduct::kColumns,
                   workspaces[worker]);
      });
    });
  }

 private:
  using Workspace = ExactProduct::Workspace;
  static constexpr int64_t kPadding = -1;

  // `group` counts through the whole batch.
  template <typename T>
  void RunTile(RunContext& c, const float* weights, int64_t group, int64_t first_pixel,
               Workspace& workspace) const {
    const int64_t taps = sources_.dim(0);
    const int64_t pixels = sources_.dim(1);
    const int64_t channels = shape_.group_outputs();
    const ExactProduct product = {
        .m = channels,
        .n = std::min(ExactProduct::kColumns, pixels - first_pixel),
        .k = depth_,
        .a = weights + group % shape_.groups * channels * depth_,
        .c = c.output<int32_t>(0) + group * channels * pixels + first_pixel,
        .c_stride = pixels};
    const int64_t plane_size = shape_.window.input_pixels();
    const T* planes = c.input<T>(0) + group * shape_.group_inputs() * plane_size;
    const int zero_point = c.has_input(2) ? *c.input<T>(2) : 0;
    const auto read_row = [&](int64_t row, float* values) {
      const T* plane = planes + row / taps * plane_size;
      const int64_t* sources = sources_.raw<int64_t>() + row % taps * pixels + first_pixel;
      for (int64_t j = 0; j < product.n; ++j) {
        values[j] = sources[j] == kPadding ? 0 : static_cast<float>(plane[sources[j]] - zero_point);
      }
    };
    product.Run(read_row, workspace);
  }

  ConvShape shape_;
  Tensor sources_;  // the input pixel under each tap, for each output pixel
  int64_t depth_ = 0;
  Centring centre_weights_;
  int threads_ = 1;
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
    .Kernel<ConvIntegerKernel>();

}  // namespace
}  // namespace openatc
