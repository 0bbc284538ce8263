#include "opp/image/stencils.h"

#include <algorithm>
#include <cmath>

namespace openatc {
namespace {

constexpr double kCubicA = -0.75;

int64_t Reflect(int64_t index, int64_t size, bool align_corners) {
  if (size == 1) return 0;
  const int64_t period = align_corners ? 2 * (size - 1) : 2 * size;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase - (align_corners ? 0 : 1);
}

}  // namespace

void Stencils::Clear() {
  taps_.clear();
  ends_.clear();
}

SmallVector<Stencils::Tap, 4> Stencils::AxisTaps(double x, int64_t size) const {
  SmallVector<Tap, 4> taps;
  const auto add = [&](int64_t index, double weight) {
    if (index < 0 || index >= size) {
      if (sampling_.border == Border::kZeros || size == 0) return;
      index = sampling_.border == Border::kClamp ? std::clamp<int64_t>(index, 0, size - 1)
                                                 : Reflect(index, size, sampling_.align_corners);
    }
    taps.push_back({index, weight});
  };
  // NaN and infinity become points far outside.
  constexpr double kFar = 0x1p50;
  x = std::isnan(x) ? -kFar : std::clamp(x, -kFar, kFar);
  if (sampling_.interpolation == Interpolation::kNearest) {
    add(std::llrint(x), 1);
    return taps;
  }
  const int64_t radius = sampling_.interpolation == Interpolation::kCubic ? 2 : 1;
  const auto below = static_cast<int64_t>(std::floor(x));
  for (int64_t index = below - radius + 1; index <= below + radius; ++index) {
    add(index, FilterWeight(sampling_.interpolation, static_cast<double>(index) - x, kCubicA));
  }
  return taps;
}

void Stencils::AddPoint(ArrayRef<double> coordinates, double weight) {
  const size_t begin = taps_.size();
  taps_.push_back({0, weight});
  for (size_t axis = 0; axis < dims_.size(); ++axis) {
    const auto factors = AxisTaps(coordinates[axis], dims_[axis]);
    const size_t count = taps_.size() - begin;
    // Each tap so far becomes one for each factor; going backwards does that in place.
    taps_.resize(begin + (count * factors.size()));
    for (size_t i = factors.empty() ? 0 : count; i-- > 0;) {
      const Tap tap = taps_[begin + i];
      Tap* product = &taps_[begin + (i * factors.size())];
      for (const Tap& factor : factors) {
        *product++ = {(tap.offset * dims_[axis]) + factor.offset, tap.weight * factor.weight};
      }
    }
  }
  ends_.push_back(taps_.size());
}

}  // namespace openatc
