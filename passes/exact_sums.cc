#include "passes/exact_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace openatc {
namespace {

constexpr int kMantissaBits = std::numeric_limits<float>::digits;
constexpr double kMaxUnits = 1 << (kMantissaBits - 8);

// The value of the lowest bit that is set. `magnitude` is finite and above zero.
double LowestBit(float magnitude) {
  int exponent = 0;
  const auto mantissa =
      static_cast<uint32_t>(std::ldexp(std::frexp(magnitude, &exponent), kMantissaBits));
  return std::ldexp(1.0, exponent - kMantissaBits + std::countr_zero(mantissa));
}

}  // namespace

void WeightGrid::Add(const float* weights, int64_t count, int64_t stride) {
  // Trained weights show themselves at once, so most of them are never read.
  for (int64_t i = 0; i < count && !is_fine_; ++i) {
    const float magnitude = std::fabs(weights[i * stride]);
    if (magnitude == 0 || !std::isfinite(magnitude)) continue;
    total_ += magnitude;
    unit_ = std::min(unit_, LowestBit(magnitude));
    is_fine_ = unit_ < 1 && total_ > kMaxUnits * unit_;
  }
}

bool HasCoarseColumn(const StridedMatrix& weights) {
  for (int64_t column = 0; column < weights.n && weights.k > 0; ++column) {
    WeightGrid grid;
    grid.Add(weights.data + (column * weights.n_stride), weights.k, weights.k_stride);
    if (grid.is_coarse()) return true;
  }
  return false;
}

bool AreCoarseScales(const Tensor& scales) {
  for (int64_t i = 0; i < scales.size(); ++i) {
    const auto scale = static_cast<float>(scales.DoubleAt(i));
    WeightGrid grid;
    grid.Add(&scale, 1);
    if (scale != 0 && !grid.is_coarse()) return false;
  }
  return true;
}

bool IsPowerOfTwo(double factor) {
  int exponent = 0;
  return std::fabs(std::frexp(factor, &exponent)) == 0.5;
}

bool ArePowersOfTwo(const Tensor& factors) {
  for (int64_t i = 0; i < factors.size(); ++i) {
    if (!IsPowerOfTwo(factors.DoubleAt(i))) return false;
  }
  return true;
}

bool UndoesOffset(double offset, double sum) {
  return std::fabs(offset) > 256 * (1 + std::fabs(sum));
}

}  // namespace openatc
