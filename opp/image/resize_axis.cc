#include "opp/image/resize_axis.h"

#include <algorithm>
#include <cmath>

#include "opp/shape/rules.h"

namespace openatc {
namespace {

using Transform = ResizeOptions::Transform;
using Rounding = ResizeOptions::Rounding;

double Round(Rounding rounding, double x, bool shrinks) {
  if (rounding == Rounding::kPreferFloor) return std::ceil(x - 0.5);
  if (rounding == Rounding::kPreferCeil) return std::floor(x + 0.5);
  const bool up = rounding == Rounding::kCeil || (rounding == Rounding::kByDirection && shrinks);
  return up ? std::ceil(x) : std::floor(x);
}

}  // namespace

double FilterWeight(Interpolation interpolation, double distance, double cubic_a) {
  const double x = std::fabs(distance);
  if (interpolation == Interpolation::kLinear) return std::max(1 - x, 0.0);
  if (x <= 1) return (((cubic_a + 2) * x - (cubic_a + 3)) * x * x) + 1;
  return x < 2 ? cubic_a * (x - 1) * (x - 2) * (x - 2) : 0;
}

Result<ResizeOptions> ResizeOptions::Of(const Attributes& attrs) {
  ResizeOptions options{.antialias = attrs.Bool("antialias"),
                        .exclude_outside = attrs.Bool("exclude_outside"),
                        .cubic_a = attrs.Float("cubic_coeff_a")};
  ASSIGN_OR_RETURN(options.interpolation,
                   Choice<Interpolation>(attrs, "mode", {"nearest", "linear", "cubic"}));
  ASSIGN_OR_RETURN(options.transform,
                   Choice<Transform>(
                       attrs, "coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                        "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
  ASSIGN_OR_RETURN(options.rounding, Choice<Rounding>(attrs, "nearest_mode",
                                                      {"round_prefer_floor", "round_prefer_ceil",
                                                       "floor", "ceil", "by_direction"}));
  ASSIGN_OR_RETURN(options.aspect, Choice<Aspect>(attrs, "keep_aspect_ratio_policy",
                                                  {"stretch", "not_larger", "not_smaller"}));
  return options;
}

double ResizeAxis::Coordinate(int64_t output) const {
  const auto x = static_cast<double>(output);
  const auto in = static_cast<double>(input_size);
  const auto out = static_cast<double>(output_size);
  // A scale such as 0.6 is a float, so only in that precision does it land on a pixel or a tie.
  const bool in_float = options.interpolation == Interpolation::kNearest &&
                        scale.denominator == 1 && std::max(in, out) < 0x1p20;
  const auto unscaled = [&](double value) -> double {
    value = value * scale.denominator / scale.numerator;
    return in_float ? static_cast<float>(value) : value;
  };
  const double fractional_out = in * scale.numerator / scale.denominator;
  switch (options.transform) {
    case Transform::kHalfPixel:
      return unscaled(x + 0.5) - 0.5;
    case Transform::kHalfPixelSymmetric:
      return (in / 2 * (1 - out / fractional_out)) + unscaled(x + 0.5) - 0.5;
    case Transform::kPytorchHalfPixel:
      return output_size > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case Transform::kAlignCorners:
      return output_size > 1 ? x * (in - 1) / (out - 1) : 0;
    case Transform::kAsymmetric:
      return unscaled(x);
    case Transform::kHalfPixelForNearest:
      return unscaled(x + 0.5);
    case Transform::kCropAndResize:
      break;
  }
  if (output_size == 1) return (roi_start + roi_end) * (in - 1) / 2;
  return (roi_start * (in - 1)) + (x * (roi_end - roi_start) * (in - 1) / (out - 1));
}

bool ResizeAxis::IsIdentity() const {
  return input_size == output_size && scale.value() == 1 && roi_start == 0 && roi_end == 1;
}

bool ResizeAxis::IsOutside(int64_t output) const {
  if (options.transform != Transform::kCropAndResize) return false;
  // In the precision of the region, so that one that ends on the border does not pass it.
  const auto x = static_cast<float>(Coordinate(output));
  return !(x >= 0 && x <= static_cast<float>(input_size - 1));
}

std::vector<int64_t> ResizeAxis::NearestPositions() const {
  std::vector<int64_t> positions(output_size);
  for (int64_t i = 0; i < output_size; ++i) {
    const double x = IsOutside(i) ? 0 : Coordinate(i);
    const auto position = static_cast<int64_t>(Round(options.rounding, x, scale.value() < 1));
    positions[i] = std::clamp<int64_t>(position, 0, input_size - 1);
  }
  return positions;
}

template <typename T>
ResampleTable<T> ResizeAxis::Table() const {
  const double squeeze = options.antialias ? std::min(scale.value(), 1.0) : 1;
  const double support = options.interpolation == Interpolation::kCubic ? 2 : 1;
  const auto radius = static_cast<int64_t>(std::ceil(support / squeeze));
  ResampleTable<T> table{.input_size = input_size, .output_size = output_size, .taps = 2 * radius};
  std::vector<double> weights(table.taps);
  for (int64_t i = 0; i < output_size; ++i) {
    const double x = IsOutside(i) ? 0 : Coordinate(i);
    int64_t position = static_cast<int64_t>(std::floor(x)) - radius + 1;
    double sum = 0;
    for (double& weight : weights) {
      table.positions.push_back(std::clamp<int64_t>(position, 0, input_size - 1));
      const bool is_excluded = options.exclude_outside && table.positions.back() != position;
      const double distance = (static_cast<double>(position++) - x) * squeeze;
      weight = is_excluded ? 0 : FilterWeight(options.interpolation, distance, options.cubic_a);
      sum += weight;
    }
    for (const double weight : weights) table.weights.push_back(static_cast<T>(weight / sum));
  }
  return table;
}

template ResampleTable<float> ResizeAxis::Table() const;
template ResampleTable<double> ResizeAxis::Table() const;

}  // namespace openatc
