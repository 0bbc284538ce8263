#include "tools/omtool/agreement.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tools/cli/elements.h"

namespace openatc::omtool {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Ten times what a rewrite may cost, since both sides round and their errors add up on the way.
constexpr double kDefaultRtol = 1e-3;
constexpr double kDefaultHalfRtol = 2e-2;
constexpr double kDefaultAtol = 1e-6;

double GapAt(const Tensor& a, const Tensor& b, int64_t i, bool is_exact) {
  if (a.dtype() == DType::kString) return ElementText(a, i) == ElementText(b, i) ? 0 : kInfinity;
  const double x = a.DoubleAt(i);
  const double y = b.DoubleAt(i);
  // A double cannot tell all large integers apart.
  if (is_exact) return a.IntAt(i) == b.IntAt(i) ? 0 : std::max(1.0, std::fabs(x - y));
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  return std::isfinite(x) && std::isfinite(y) ? std::fabs(x - y) : kInfinity;
}

// An integer is exact, even if the reference was saved as floats.
double DefaultRtol(DType found, DType expected) {
  const auto is_half = [](DType type) {
    return kInexactTypes.Has(type) && SizeOf(type) < sizeof(float);
  };
  if (!kInexactTypes.Has(found)) return 0;
  return is_half(found) || is_half(expected) ? kDefaultHalfRtol : kDefaultRtol;
}

double LargestFinite(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.size() && tensor.dtype() != DType::kString; ++i) {
    const double x = tensor.DoubleAt(i);
    if (std::isfinite(x)) largest = std::max(largest, std::fabs(x));
  }
  return largest;
}

}  // namespace

Agreement Agreement::Of(const TracedTensor& found, const TracedTensor& expected,
                        std::optional<double> rtol, std::optional<double> atol) {
  const Tensor a = AsReal(found.tensor);
  const Tensor b = AsReal(expected.tensor);
  if (a.dims() != b.dims() || (a.dtype() == DType::kString) != (b.dtype() == DType::kString)) {
    return {kInfinity, fmt::format("it is {}, and should be {}", found.tensor.TypeText(),
                                   expected.tensor.TypeText())};
  }
  const bool is_exact = !kInexactTypes.Has(a.dtype()) && !kInexactTypes.Has(b.dtype());
  const double largest = LargestFinite(b);
  const double share = rtol.value_or(DefaultRtol(a.dtype(), b.dtype()));
  const double allowed = is_exact ? 0
                                  : atol.value_or(kDefaultAtol) + (share * largest) +
                                        std::max(found.step, expected.step);
  int64_t count = 0;
  int64_t worst = 0;
  double worst_gap = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double gap = GapAt(a, b, i, is_exact);
    if (gap > allowed) ++count;
    if (gap <= worst_gap) continue;
    worst = i;
    worst_gap = gap;
  }
  Agreement result{.error = worst_gap == 0 ? 0 : worst_gap / largest};
  if (count == 0) return result;
  result.mismatch = fmt::format(
      "{} of {} elements differ by more than {:.3g}; the worst, at {}, is {} and should be {}",
      count, a.size(), allowed, PositionText(a.dims(), worst), ElementText(a, worst),
      ElementText(b, worst));
  return result;
}

}  // namespace openatc::omtool
