// The geometry that convolutions and pools share: strides, dilations and padding, as ONNX has them.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/shape.h"
#include "kernels/conv/conv_window.h"

namespace openatc {

class OpDeclaration;

// Clauses for With: auto_pad, dilations, kernel_shape, pads and strides. An empty list means that
// the attribute is left out.
void WindowAttributes(OpDeclaration& op);
// The same, with output_padding and output_shape.
void TransposedWindowAttributes(OpDeclaration& op);

// Where the channel axis of an image is. The batch always comes first.
enum class ImageLayout : uint8_t { kChannelsFirst, kChannelsLast };

// The parts of an image's shape.
struct ImageShape {
  // Fails without a spatial axis. `what` names the tensor in the message.
  static Result<ImageShape> Of(const Shape& shape, ImageLayout layout, std::string_view what);
  Shape In(ImageLayout layout) const;

  Dim batch;
  Dim channels;
  Shape sizes;
};

// A window's attributes, checked.
class WindowSpec {
 public:
  enum class Direction : uint8_t { kForward, kTransposed };

  // `kernel` is what the weights say of the window's sizes: Shape::OfRank(n) where there are none.
  // This also heeds ceil_mode, if the operator has it.
  static Result<WindowSpec> Read(const Attributes& attrs, const Shape& kernel,
                                 Direction direction = Direction::kForward);

  const Shape& kernel() const { return kernel_; }
  // Whether, at any input size, each output pixel reads just the input pixel at its own place.
  bool IsPointwise() const;
  // From spatial sizes to spatial sizes.
  Result<Shape> OutputSizes(const Shape& input) const;
  // An input size that gives at least `output`.
  Dim InputFor(int axis, int64_t output) const;
  // For a static kernel: its sizes, strides and dilations alone.
  SlidingWindow Unplaced() const;
  // For a static kernel, and an input of static shape that OutputSizes has accepted.
  SlidingWindow Place(const ImageShape& input) const;

 private:
  enum class AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };

  bool pads_to_same() const {
    return auto_pad_ == AutoPad::kSameUpper || auto_pad_ == AutoPad::kSameLower;
  }
  Dim Extent(int axis) const { return ((kernel_[axis] - 1) * dilations_[axis]) + 1; }
  Dim ForwardSize(int axis, Dim input) const;
  Dim TransposedSize(int axis, Dim input) const;

  Direction direction_ = Direction::kForward;
  AutoPad auto_pad_ = AutoPad::kNotSet;
  bool ceil_mode_ = false;
  Shape kernel_;
  Dims strides_;
  Dims dilations_;
  Dims pads_;
  Dims output_padding_;
  Dims output_shape_;  // or empty
};

// Calls `visit` for the taps of one output pixel that lie inside the input, in row-major order.
// Pixels and taps are numbered row-major, within one image.
void ForEachTap(const SlidingWindow& window, int64_t output_pixel,
                FunctionRef<void(int64_t input_pixel, int64_t tap)> visit);

// The window whose ForEachTap goes from an input pixel of a transposed convolution to its outputs.
SlidingWindow Reversed(SlidingWindow window);

}  // namespace openatc
