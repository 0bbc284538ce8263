// A sum of two levels has only 65,536 cases, so a cheaper formula for it can be tried on them all.
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/int/int_conv.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/affine_sum.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/int_conv_epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

using Levels = std::array<uint8_t, kHighestLevel + 1>;

// Of one level of the convolution, with each of `residuals`.
template <typename Sum>
HWY_INLINE Levels LevelsOf(const IntConvEpilogue& e, float own, const Levels& residuals) {
  const Sum sum(e);
  const LevelWriter writer(e.sum.y);
  Levels levels{};
  for (size_t i = 0; i < levels.size(); i += kLevelRows * kRowLevels) {
    const auto quotient = [&](int64_t row, int64_t column) HWY_ATTR {
      return sum.Quotient(Splat(own), LoadLevels(&residuals[i + (row * kRowLevels) + column]));
    };
    writer.StoreTogether(quotient, &levels[i]);
  }
  return levels;
}

[[gnu::flatten]] bool AffineSumAgrees(const IntConvEpilogue& e) {
  Levels residuals{};
  std::iota(residuals.begin(), residuals.end(), 0);
  for (auto level = static_cast<int>(e.low); level <= static_cast<int>(e.high); ++level) {
    const auto own = static_cast<float>(level);
    if (LevelsOf<AffineResidualSum>(e, own, residuals) !=
        LevelsOf<ResidualSum<IntConvEpilogue::Kind::kLevels>>(e, own, residuals)) {
      return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

std::optional<AffineSum> FitAffineSum(const IntConvEpilogue& epilogue) {
  // Other CPUs would take longer to check it than a run gains.
  if (epilogue.kind != IntConvEpilogue::Kind::kLevels || ActiveIsa() < Isa::kAvx2) return {};
  const BinaryQuantization& q = epilogue.sum;
  // A case that is all but a tie may need a factor's neighbour.
  const auto around = [](float x) {
    return std::array{x, std::nextafter(x, 0.0F), std::nextafter(x, 2 * x)};
  };
  IntConvEpilogue trial = epilogue;
  for (const float own : around(q.a.scale / q.y.scale)) {
    for (const float residual : around(q.b.scale / q.y.scale)) {
      trial.affine_sum = {own, residual, -residual * static_cast<float>(q.b.zero_point)};
      if (SIMD_DISPATCH(AffineSumAgrees)(trial)) return trial.affine_sum;
    }
  }
  return {};
}

}  // namespace openatc
#endif
