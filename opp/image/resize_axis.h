// What Resize does along one axis: where each output samples the input, and with which weights.
#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/vector/resample.h"

namespace openatc {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

// The weight of a sample at `distance` from the point of interest. `cubic_a` is Keys' parameter.
double FilterWeight(Interpolation interpolation, double distance, double cubic_a);

struct ResizeOptions {
  enum class Transform : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCropAndResize,
    kHalfPixelForNearest,
  };
  // The last is that of opset 10: down when enlarging, and up when shrinking.
  enum class Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil, kByDirection };
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

  static Result<ResizeOptions> Of(const Attributes& attrs);

  Interpolation interpolation;
  Transform transform;
  Rounding rounding;
  Aspect aspect;
  bool antialias;
  bool exclude_outside;
  double cubic_a;
};

// Kept as a ratio, so that a coordinate that should be whole is.
struct ResizeScale {
  double value() const { return numerator / denominator; }

  double numerator = 1;
  double denominator = 1;
};

struct ResizeAxis {
  // Whether each output is the input at the same place.
  bool IsIdentity() const;
  // Whether the output takes the extrapolation value.
  bool IsOutside(int64_t output) const;
  std::vector<int64_t> NearestPositions() const;
  template <typename T>
  ResampleTable<T> Table() const;
  double Coordinate(int64_t output) const;

  ResizeOptions options;
  int64_t input_size;
  int64_t output_size;
  ResizeScale scale;
  double roi_start = 0;
  double roi_end = 1;
};

}  // namespace openatc
