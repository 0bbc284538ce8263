#include "opp/conv/window.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// Keeps the products of two window sizes, and so all index arithmetic, within 64 bits.
constexpr int64_t kMaxWindowSize = std::numeric_limits<int32_t>::max();

// A list attribute of `count` entries, each `least` if the attribute is left out.
Result<Dims> ReadList(const Attributes& attrs, std::string_view name, int count, int64_t least) {
  if (!attrs.Has(name) || attrs.Ints(name).empty()) return Dims(count, least);
  const DimsRef values = attrs.Ints(name);
  if (std::ssize(values) != count) {
    return Invalid("{} {} should have {} entries", name, ToString(values), count)
        .Fix("check the rank of the input");
  }
  for (const int64_t value : values) {
    if (value < least || value > kMaxWindowSize) {
      return Invalid("{} {} has an entry outside [{}, {}]", name, ToString(values), least,
                     kMaxWindowSize);
    }
  }
  return Dims(values.begin(), values.end());
}

Result<Shape> ReadKernel(const Attributes& attrs, const Shape& of_weights) {
  Shape kernel = of_weights;
  if (!attrs.Ints("kernel_shape").empty()) {
    ASSIGN_OR_RETURN(const Dims listed, ReadList(attrs, "kernel_shape", kernel.rank(), 1));
    kernel = Shape(DimsRef(listed));
    if (ProvablyDiffer(kernel, of_weights)) {
      return Invalid("kernel_shape is {}, but the weights' window is {}", kernel, of_weights);
    }
  }
  double taps = 1;
  for (const Dim size : kernel) taps *= size.is_constant() ? static_cast<double>(size.value()) : 1;
  if (taps < 1 || taps > kMaxWindowSize)
    return Invalid("the window {} is empty or too large", kernel);
  return kernel;
}

// `pixel_and_tap` number what the axes before `axis` have chosen.
void VisitTaps(const SlidingWindow& window, size_t axis, int64_t output_pixel, int64_t inner_pixels,
               std::pair<int64_t, int64_t> pixel_and_tap,
               FunctionRef<void(int64_t, int64_t)> visit) {
  const WindowAxis& here = window.axes[axis];
  inner_pixels /= here.output;
  const int64_t position = output_pixel / inner_pixels % here.output;
  const IndexRange taps = here.TapsInside(position);
  for (int64_t i = taps.begin; i < taps.end; ++i) {
    const int64_t pixel = (pixel_and_tap.first * here.input) + here.InputAt(position, i);
    const int64_t tap = (pixel_and_tap.second * here.kernel) + i;
    if (axis + 1 == window.axes.size()) {
      visit(pixel, tap);
    } else {
      VisitTaps(window, axis + 1, output_pixel, inner_pixels, {pixel, tap}, visit);
    }
  }
}

}  // namespace

void WindowAttributes(OpDeclaration& op) {
  op.ATTR(auto_pad, String, "NOTSET")
      .ATTR(dilations, ListInt, Dims{})
      .ATTR(kernel_shape, ListInt, Dims{})
      .ATTR(pads, ListInt, Dims{})
      .ATTR(strides, ListInt, Dims{});
}

void TransposedWindowAttributes(OpDeclaration& op) {
  op.With(WindowAttributes)
      .ATTR(output_padding, ListInt, Dims{})
      .ATTR(output_shape, ListInt, Dims{});
}

Result<ImageShape> ImageShape::Of(const Shape& shape, ImageLayout layout, std::string_view what) {
  if (shape.rank() < 3) return Invalid("{} {} must have a rank of 3 or more", what, shape);
  if (layout == ImageLayout::kChannelsFirst)
    return ImageShape{shape[0], shape[1], shape.DropFront(2)};
  return ImageShape{shape[0], shape[-1], shape.DropFront(1).DropBack(1)};
}

Shape ImageShape::In(ImageLayout layout) const {
  if (layout == ImageLayout::kChannelsFirst) return Shape{batch, channels}.Append(sizes);
  return Shape{batch}.Append(sizes).Append({channels});
}

Result<WindowSpec> WindowSpec::Read(const Attributes& attrs, const Shape& kernel,
                                    Direction direction) {
  const int rank = kernel.rank();
  WindowSpec spec;
  spec.direction_ = direction;
  if (!attrs.String("auto_pad").empty()) {
    ASSIGN_OR_RETURN(
        spec.auto_pad_,
        Choice<AutoPad>(attrs, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  }
  spec.ceil_mode_ =
      attrs.Has("ceil_mode") && attrs.Bool("ceil_mode") && spec.auto_pad_ == AutoPad::kNotSet;
  ASSIGN_OR_RETURN(spec.kernel_, ReadKernel(attrs, kernel));
  ASSIGN_OR_RETURN(spec.strides_, ReadList(attrs, "strides", rank, 1));
  ASSIGN_OR_RETURN(spec.dilations_, ReadList(attrs, "dilations", rank, 1));
  ASSIGN_OR_RETURN(spec.pads_, ReadList(attrs, "pads", 2 * rank, 0));
  if (spec.auto_pad_ != AutoPad::kNotSet) spec.pads_.assign(spec.pads_.size(), 0);
  ASSIGN_OR_RETURN(spec.output_padding_, ReadList(attrs, "output_padding", rank, 0));
  if (direction == Direction::kForward) return spec;
  if (attrs.Has("output_shape") && !attrs.Ints("output_shape").empty()) {
    // Some exporters include the batch and the channels.
    const int extra = std::ssize(attrs.Ints("output_shape")) == rank + 2 ? 2 : 0;
    ASSIGN_OR_RETURN(const Dims listed, ReadList(attrs, "output_shape", rank + extra, 0));
    spec.output_shape_.assign(listed.begin() + extra, listed.end());
  }
  return spec;
}

bool WindowSpec::IsPointwise() const {
  return kernel_.NumElements() == 1 && output_shape_.empty() &&
         llvm::all_of(strides_, [](int64_t stride) { return stride == 1; }) &&
         llvm::all_of(pads_, [](int64_t pad) { return pad == 0; });
}

Dim WindowSpec::ForwardSize(int axis, Dim input) const {
  const int64_t stride = strides_[axis];
  if (pads_to_same()) return FloorDiv(input + (stride - 1), stride);
  // How far past the end of the input the last window may start.
  Dim slack = pads_[axis + kernel_.rank()] - Extent(axis);
  // Rounding up adds a window, unless that would start in the padding.
  if (ceil_mode_) slack = Max(slack - 1, Min(slack + (stride - 1), -1));
  return FloorDiv(input + pads_[axis] + slack + stride, stride);
}

Dim WindowSpec::TransposedSize(int axis, Dim input) const {
  if (!output_shape_.empty()) return output_shape_[axis];
  if (pads_to_same()) return input * strides_[axis];
  return ((input - 1) * strides_[axis]) + Extent(axis) +
         (output_padding_[axis] - pads_[axis] - pads_[axis + kernel_.rank()]);
}

Result<Shape> WindowSpec::OutputSizes(const Shape& input) const {
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim size = direction_ == Direction::kForward ? ForwardSize(axis, input[axis])
                                                       : TransposedSize(axis, input[axis]);
    if (size.is_constant() && size.value() < (ProvablyAtLeast(input[axis], 1) ? 1 : 0)) {
      return Invalid(
                 "a window of {} with dilations {} and pads {} leaves nothing of an image of {}",
                 kernel_, ToString(dilations_), ToString(pads_), input)
          .Fix("use a larger input");
    }
    output.push_back(size);
  }
  return output;
}

Dim WindowSpec::InputFor(int axis, int64_t output) const {
  const int64_t padding = pads_[axis] + pads_[axis + kernel_.rank()];
  if (direction_ == Direction::kTransposed) return output + padding;
  if (pads_to_same()) return output * strides_[axis];
  return Max(1, Extent(axis) + (((output - 1) * strides_[axis]) - padding));
}

SlidingWindow WindowSpec::Unplaced() const {
  SlidingWindow window;
  for (int i = 0; i < kernel_.rank(); ++i) {
    window.axes.push_back(
        {.kernel = kernel_[i].value(), .stride = strides_[i], .dilation = dilations_[i]});
  }
  return window;
}

SlidingWindow WindowSpec::Place(const ImageShape& input) const {
  const bool is_forward = direction_ == Direction::kForward;
  const Dims outputs = OutputSizes(input.sizes)->ToDims();
  SlidingWindow window = Unplaced();
  window.batch = input.batch.value();
  for (int i = 0; i < kernel_.rank(); ++i) {
    WindowAxis& axis = window.axes[i];
    axis.input = input.sizes[i].value();
    axis.output = outputs[i];
    axis.pad_begin = pads_[i];
    axis.pad_end = pads_[i + kernel_.rank()];
    if (pads_to_same() || !output_shape_.empty()) {
      const int64_t covered = (((is_forward ? axis.output : axis.input) - 1) * axis.stride) +
                              Extent(i).value() + output_padding_[i];
      const int64_t total = std::max<int64_t>(0, covered - (is_forward ? axis.input : axis.output));
      axis.pad_begin = auto_pad_ == AutoPad::kSameUpper ? total / 2 : total - (total / 2);
      axis.pad_end = total - axis.pad_begin;
    }
  }
  return window;
}

void ForEachTap(const SlidingWindow& window, int64_t output_pixel,
                FunctionRef<void(int64_t input_pixel, int64_t tap)> visit) {
  VisitTaps(window, 0, output_pixel, window.output_pixels(), {0, 0}, visit);
}

SlidingWindow Reversed(SlidingWindow window) {
  for (WindowAxis& axis : window.axes) std::swap(axis.input, axis.output);
  return window;
}

}  // namespace openatc
