// The values that a tensor took, in constant memory, and the range in which to quantise them.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/shapes/shape.h"

namespace openatc {

// It includes 0.
struct ValueRange {
  float low = 0;
  float high = 0;
};

// The result does not depend on the order in which values come.
class Histogram {
 public:
  // Returns false, and counts nothing, if a value is not finite.
  [[nodiscard]] bool Add(ArrayRef<float> values);

  ValueRange Extremes() const { return extremes_; }
  // At each end, leaves out up to 100 - `percent` percent of the values.
  ValueRange Percentile(double percent) const;
  // Clips the magnitudes where 8 bits keep most of their distribution, by Kullback-Leibler
  // divergence.
  ValueRange LeastDivergence() const;

 private:
  static constexpr int64_t kBinsPerSign = 8192;

  void DoubleLimit();
  ValueRange Within(double low, double high) const;
  double bin_width() const { return limit_ / kBinsPerSign; }

  // Equal bins from -limit_ to limit_, which is a power of two. Zeros are in none of them.
  std::vector<int64_t> bins_ = std::vector<int64_t>(2 * kBinsPerSign);
  double limit_ = 0;
  int64_t count_ = 0;
  ValueRange extremes_;
};

}  // namespace openatc
