// Conv and ConvTranspose as ONNX has them. The compiler turns those with constant float weights
// into PackedConv; what remains reorders its operands in every run.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/conv/conv_cost.h"
#include "kernels/conv/conv_methods.h"
#include "kernels/vector/transpose.h"
#include "opp/conv/conv_layer.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

using Direction = WindowSpec::Direction;

template <Direction kDirection>
Status InferConv(InferContext& c) {
  // Either operand gives the rank.
  const int rank = std::max(c.shape(0).rank(), c.shape(1).rank());
  if (rank < 0) return OkStatus();
  const auto ranked = [&](int i) {
    return c.shape(i).has_rank() ? c.shape(i) : Shape::OfRank(rank);
  };
  ASSIGN_OR_RETURN(const ConvLayer layer, ConvLayer::Read(c.attrs(), ranked(1), kDirection));
  if (c.has_input(2)) RETURN_IF_ERROR(layer.CheckBias(c.shape(2)));
  ASSIGN_OR_RETURN(const Shape y, layer.Infer(ranked(0), ImageLayout::kChannelsFirst));
  return c.SetShape(0, y);
}

class ConvKernel : public Kernel {
 public:
  explicit ConvKernel(Direction direction) : direction_(direction) {}

  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const ConvLayer layer, ConvLayer::Read(c.attrs(), c.shape(1), direction_));
    shape_ = layer.Place(c.shape(0), ImageLayout::kChannelsFirst);
    if (c.dtype(0) != DType::kF32) return OkStatus();
    algorithm_ = direction_ == Direction::kTransposed
                     ? ChooseTransposedAlgorithm(shape_)
                     : ChooseConvAlgorithm(shape_, /*allow_winograd=*/false);
    c.RequestScratch(WorkerBytes<Buffers>(shape_, algorithm_) +
                     ConvScratchBytes(algorithm_, shape_, c.threads()));
    c.ReportWork(ConvMultiplyAdds(algorithm_, shape_));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    if (c.input(0).dtype() != DType::kF32) {
      RunPlainly<double>(c);
    } else if (!IsDirect(algorithm_) && !HasFiniteWeights(c.input(1))) {
      RunPlainly<float>(c);
    } else {
      RunFloats(c);
    }
    return OkStatus();
  }

 private:
  struct Buffers {
    Buffers(ScratchCursor& scratch, const ConvShape& shape, ConvAlgorithm algorithm)
        : x(scratch.Take<float>(shape.window.batch * shape.window.input_pixels() *
                                shape.input_channels)),
          y(scratch.Take<float>(shape.window.batch * shape.window.output_pixels() *
                                shape.output_channels)),
          weights(scratch.Take<float>(PackedConvSize(algorithm, shape))) {}

    float* x;
    float* y;
    float* weights;
  };

  void RunFloats(RunContext& c) const {
    ScratchCursor scratch(c.scratch());
    const Buffers buffers(scratch, shape_, algorithm_);
    const auto swap_axes = [&](const float* from, float* to, int64_t rows, int64_t columns) {
      Transpose(from, to, sizeof(float), std::array{shape_.window.batch, rows, columns},
                std::array<int64_t, 3>{0, 2, 1}, &c.pool());
    };
    swap_axes(c.input<float>(0), buffers.x, shape_.input_channels, shape_.window.input_pixels());
    PackConvWeights(algorithm_, shape_, c.input<float>(1), buffers.weights);
    Convolve(algorithm_, shape_,
             {.x = buffers.x,
              .packed_weights = buffers.weights,
              .bias = c.input<float>(2),
              .y = buffers.y,
              .scratch = c.scratch() + scratch.used()},
             &c.pool());
    swap_axes(buffers.y, c.output<float>(0), shape_.window.output_pixels(), shape_.output_channels);
  }

  template <typename T>
  void RunPlainly(RunContext& c) const {
    c.ParallelFor(shape_.window.batch * shape_.output_channels,
                  shape_.window.output_pixels() * shape_.window.taps() * shape_.group_inputs(),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t plane = begin; plane < end; ++plane) RunPlane<T>(c, plane);
                  });
  }

  // One channel of one output image.
  template <typename T>
  void RunPlane(RunContext& c, int64_t plane) const {
    const bool is_forward = direction_ == Direction::kForward;
    const int64_t channel = plane % shape_.output_channels;
    const int64_t inputs = shape_.group_inputs();
    const int64_t outputs = shape_.group_outputs();
    const int64_t first_input = channel / outputs * inputs;
    const int64_t pixels = shape_.window.input_pixels();
    const int64_t taps = shape_.window.taps();
    const int64_t image = plane / shape_.output_channels;
    const T* x = c.input<T>(0) + (((image * shape_.input_channels) + first_input) * pixels);
    const int64_t filter =
        is_forward ? channel * inputs : (first_input * outputs) + (channel % outputs);
    const T* weights = c.input<T>(1) + (filter * taps);
    const int64_t weight_stride = is_forward ? taps : outputs * taps;
    T* y = c.output<T>(0) + (plane * shape_.window.output_pixels());
    std::fill_n(y, shape_.window.output_pixels(), c.has_input(2) ? c.input<T>(2)[channel] : 0);

    const SlidingWindow window = is_forward ? shape_.window : Reversed(shape_.window);
    // Padding is zeros, so a weight that is not finite gives NaN where it meets no pixel.
    const auto is_odd = [](T weight) { return !std::isfinite(weight); };
    const int64_t odd_weights =
        is_forward ? std::count_if(weights, weights + (inputs * taps), is_odd) : 0;
    for (int64_t near = 0; near < window.output_pixels(); ++near) {
      int64_t unmet = odd_weights;
      ForEachTap(window, near, [&](int64_t far, int64_t tap) {
        for (int64_t i = 0; i < inputs; ++i) {
          if (unmet > 0) unmet -= is_odd(weights[(i * taps) + tap]);
          y[is_forward ? near : far] +=
              x[(i * pixels) + (is_forward ? far : near)] * weights[(i * weight_stride) + tap];
        }
      });
      if (unmet > 0) y[near] = std::numeric_limits<T>::quiet_NaN();
    }
  }

  Direction direction_;
  ConvShape shape_;
  ConvAlgorithm algorithm_ = ConvAlgorithm::kDirect;
};

template <Direction kDirection>
void Convolution(OpDeclaration& op) {
  op.INPUT(X, "T")
      .INPUT(W, "T")
      .OPTIONAL_INPUT(B, "T")
      .OUTPUT(Y, "T")
      .ATTR(group, Int, 1)
      .DATATYPE(T, kFloatTypes)
      .ViaFloat()
      .AcceptsUnranked()
      .Infer(InferConv<kDirection>)
      .KernelFactory(
          []() -> std::unique_ptr<Kernel> { return std::make_unique<ConvKernel>(kDirection); });
}

REG_OP(Conv)
    .Doc("Convolution over any number of spatial axes, with groups and an optional bias.")
    .With(Convolution<Direction::kForward>)
    .With(WindowAttributes)
    .Continuous();
REG_OP(ConvTranspose)
    .Doc("Transposed convolution, which spreads each element over a window.")
    .With(Convolution<Direction::kTransposed>)
    .With(TransposedWindowAttributes)
    .Continuous();

}  // namespace
}  // namespace openatc
