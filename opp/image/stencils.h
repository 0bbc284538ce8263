// Sampling an image at fractional coordinates, with the weights worked out once for all channels.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/shapes/shape.h"
#include "opp/image/resize_axis.h"

namespace openatc {

enum class Border : uint8_t { kZeros, kClamp, kReflect };

struct Sampling {
  Interpolation interpolation = Interpolation::kLinear;
  Border border = Border::kZeros;
  bool align_corners = false;  // reflect about the outer pixels' centres, not their edges
};

// For each of a list of points, the pixels that it reads and their weights.
class Stencils {
 public:
  Stencils(DimsRef image_dims, Sampling sampling) : dims_(image_dims), sampling_(sampling) {}

  void Clear();
  // `coordinates` count pixels, outermost axis first, and may be anything.
  void AddPoint(ArrayRef<double> coordinates, double weight = 1);

  // Writes one value for each point.
  template <typename T>
  void Apply(const T* image, T* y) const {
    size_t tap = 0;
    for (const size_t end : ends_) {
      double sum = 0;
      for (; tap < end; ++tap) sum += taps_[tap].weight * image[taps_[tap].offset];
      *y++ = static_cast<T>(sum);
    }
  }

  // Few enough that the taps stay in the cache from channel to channel.
  static constexpr int64_t kPointsPerBatch = 256;
  // The taps of a point multiply with each axis.
  static constexpr int kMaxAxes = 6;

 private:
  struct Tap {
    int64_t offset;
    double weight;
  };
  SmallVector<Tap, 4> AxisTaps(double x, int64_t size) const;

  DimsRef dims_;
  Sampling sampling_;
  std::vector<Tap> taps_;
  std::vector<size_t> ends_;
};

}  // namespace openatc
