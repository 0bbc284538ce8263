// A transposed convolution with few outputs, whose phases would each read all the inputs again.
// Here one pointwise convolution gives a plane for each tap and output, and those are then added
// up.
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/conv_planar.h"
#include "kernels/simd/parallel.h"
#include "kernels/vector/elementwise.h"

namespace openatc {
namespace {

constexpr int64_t kMaxInputs = 1024;
constexpr int64_t kMaxPlanes = 128;
// The sums of so many outputs of one phase are held at once.
constexpr int64_t kHeldSums = 256;

// The taps of an axis that reach one output, and the input that each of them takes there.
struct Reach {
  Reach(const WindowAxis& axis, int64_t output) {
    const int64_t place = output + axis.pad_begin;
    first_tap = ((place % axis.stride) + axis.stride) % axis.stride;
    first_input = (place - first_tap) / axis.stride;
  }

  // Each further tap is a stride later, and takes the input before.
  int64_t first_tap;
  int64_t first_input;
};

class PlaneSums {
 public:
  PlaneSums(const ConvShape& shape, const ConvData& data, const float* planes)
      : rows_(shape.window.BeforeLast(1)),
        columns_(shape.window.last()),
        outputs_(shape.output_channels),
        plane_(shape.window.input_pixels()),
        data_(data),
        planes_(planes) {}

  void WriteLine(int64_t line) const {
    const int64_t taps = rows_.kernel * columns_.kernel;
    const float* image = planes_ + (line / rows_.output * taps * outputs_ * plane_);
    const Reach down(rows_, line % rows_.output);
    float* y = data_.y + (line * columns_.output * outputs_);
    const int64_t step = columns_.stride;
    for (int64_t phase = 0; phase < std::min(step, columns_.output); ++phase) {
      for (int64_t first = phase; first < columns_.output; first += kHeldSums * step) {
        const int64_t count = std::min(kHeldSums, DivideUp(columns_.output - first, step));
        const Reach across(columns_, first);
        for (int64_t output = 0; output < outputs_; ++output) {
          std::array<float, kHeldSums> sums;
          std::fill_n(sums.begin(), count, data_.bias != nullptr ? data_.bias[output] : 0);
          AddTaps(image + (output * taps * plane_), down, across,
                  {sums.data(), static_cast<size_t>(count)});
          for (int64_t i = 0; i < count; ++i)
            y[((first + (i * step)) * outputs_) + output] = sums[i];
        }
      }
    }
    Activate(data_.activation, y, y, columns_.output * outputs_);
  }

 private:
  void AddTaps(const float* planes, Reach down, Reach across, std::span<float> sums) const {
    for (int64_t i = down.first_tap, row = down.first_input; i < rows_.kernel;
         i += rows_.stride, --row) {
      if (row < 0 || row >= rows_.input) continue;
      for (int64_t j = across.first_tap, column = across.first_input; j < columns_.kernel;
           j += columns_.stride, --column) {
        const float* line =
            planes + (((i * columns_.kernel) + j) * plane_) + (row * columns_.input);
        const int64_t end = std::min(std::ssize(sums), columns_.input - column);
        if (const int64_t at = std::max<int64_t>(0, -column); at < end)
          add_(&sums[at], line + column + at, &sums[at], end - at);
      }
    }
  }

  WindowAxis rows_;
  WindowAxis columns_;
  int64_t outputs_;
  int64_t plane_;
  const ConvData& data_;
  const float* planes_;
  BinaryRow add_ = SelectBinary(BinaryOp::kAdd, Operands::kRowRow);
};

class Scattered final : public ConvMethod {
 public:
  bool Supports(const ConvShape& shape) const override {
    const auto is_dense = [](const WindowAxis& axis) { return axis.dilation == 1; };
    return shape.groups == 1 && shape.window.axes.size() <= 2 &&
           std::ranges::all_of(shape.window.axes, is_dense) && shape.input_channels > 0 &&
           shape.input_channels <= kMaxInputs &&
           shape.output_channels <= kMaxPlanes / shape.window.taps();
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return openatc::PackedSize(shape.input_channels, TapProductOf(shape).output_channels);
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const int64_t planes = TapProductOf(shape).output_channels;
    PackB({weights, shape.input_channels, planes, planes}, packed);
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    const ConvShape product = TapProductOf(shape);
    ScratchCursor scratch;
    return TakePlanes(scratch, product) == 0
               ? 0
               : scratch.used() + PixelLanesScratchBytes(product, 1, threads);
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const ConvShape product = TapProductOf(shape);
    auto* planes = reinterpret_cast<float*>(data.scratch);
    ScratchCursor scratch;
    if (TakePlanes(scratch, product) > 0) {
      ConvolveInPixelLanes(
          product, std::array{WholeFilter(ConvAlgorithm::kDirect, product, data.packed_weights)},
          {.x = data.x,
           .y = planes,
           .scratch = data.scratch + scratch.used(),
           .x_plane = data.x_plane},
          pool);
    }
    const PlaneSums sums(shape, data, planes);
    ForRanges(pool, shape.window.output_lines(),
              2 * shape.window.last().output * shape.output_channels,
              [&](int64_t begin, int64_t end) {
                for (int64_t line = begin; line < end; ++line) sums.WriteLine(line);
              });
  }

 private:
  // Returns their floats.
  static int64_t TakePlanes(ScratchCursor& scratch, const ConvShape& product) {
    const int64_t floats =
        product.window.batch * product.window.output_pixels() * product.output_channels;
    scratch.Take<float>(floats);
    return floats;
  }
};

}  // namespace

ConvShape TapProductOf(const ConvShape& transposed) {
  ConvShape product = transposed;
  const int64_t pixels = transposed.window.input_pixels();
  product.window.axes.assign(1, {.input = pixels, .output = pixels});
  product.output_channels *= transposed.window.taps();
  product.has_pixel_lanes = product.is_y_planar = true;
  return product;
}

const ConvMethod& ScatteredMethod() {
  static constexpr Scattered kMethod;
  return kMethod;
}

}  // namespace openatc
