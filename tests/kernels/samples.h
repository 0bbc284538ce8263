// Inputs for the tests of kernels, and comparison with a reference in double.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

namespace openatc {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// Uniform within `spread` of `center`.
inline std::vector<float> Samples(int64_t count, float center = 0, float spread = 1) {
  std::minstd_rand random(count + 1);
  std::uniform_real_distribution<float> offset(-spread, spread);
  std::vector<float> values(count);
  for (float& value : values) value = center + offset(random);
  return values;
}

// Aligned as the runtime's is, and full of NaNs.
class Scratch {
 public:
  explicit Scratch(size_t bytes) : lines_((bytes + sizeof(Line) - 1) / sizeof(Line)) {
    for (Line& line : lines_) line.floats.fill(kNaN);
  }
  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<float, 16> floats;
  };
  std::vector<Line> lines_;
};

// Where `expected` is no finite float, `actual` must be the same thing.
inline bool IsClose(float actual, double expected, double relative, double absolute) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(static_cast<float>(expected))) return actual == static_cast<float>(expected);
  return std::fabs(actual - expected) <= (relative * std::fabs(expected)) + absolute;
}

inline testing::AssertionResult AllClose(const std::vector<float>& actual,
                                         const std::vector<double>& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!IsClose(actual[i], expected[i], tolerance, tolerance)) {
      return testing::AssertionFailure()
             << "[" << i << "]: " << actual[i] << " for " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace openatc
