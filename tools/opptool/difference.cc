#include "tools/opptool/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tools/cli/elements.h"

namespace openatc::opptool {
namespace {

constexpr int64_t kShownElements = 5;

struct Gap {
  double size = 0;
  bool is_allowed = true;
};

Gap GapAt(const Comparison& comparison, const Tensor& actual, const Tensor& expected, int64_t i) {
  if (actual.dtype() == DType::kString) {
    const bool is_equal = ElementText(actual, i) == ElementText(expected, i);
    return {is_equal ? 0.0 : 1.0, is_equal};
  }
  const double a = actual.DoubleAt(i);
  const double b = expected.DoubleAt(i);
  if (!kInexactTypes.Has(actual.dtype()))
    return {std::fabs(a - b), actual.IntAt(i) == expected.IntAt(i)};
  if (a == b || (std::isnan(a) && std::isnan(b))) return {};
  if (!std::isfinite(a) || !std::isfinite(b))
    return {std::numeric_limits<double>::infinity(), false};
  const double usual = SizeOf(actual.dtype()) < 4 ? 1e-2 : 1e-4;
  const double bound =
      comparison.atol.value_or(usual / 10) + comparison.rtol.value_or(usual) * std::fabs(b);
  return {std::fabs(a - b), std::fabs(a - b) <= bound};
}

bool AreComparable(const Tensor& actual, const Tensor& expected, bool allows_other_width) {
  const auto both = [&](TypeSet types) {
    return types.Has(actual.dtype()) && types.Has(expected.dtype());
  };
  const bool is_alike =
      both(kInexactTypes) || both({kIntegerTypes, kTinyIntegerTypes}) || both(kComplexTypes);
  return actual.dims() == expected.dims() &&
         (actual.dtype() == expected.dtype() || (allows_other_width && is_alike));
}

// Empty if they agree.
std::string Mismatch(const Comparison& comparison, const Tensor& actual, const Tensor& expected,
                     double& largest) {
  const auto pair_text = [&](const std::string& one, const std::string& other) {
    return fmt::format("{} {}, {} {}", comparison.actual_name, one, comparison.expected_name,
                       other);
  };
  if (!AreComparable(actual, expected, comparison.allows_other_width)) {
    return "the types differ: " + pair_text(actual.TypeText(), expected.TypeText());
  }
  const Tensor a = AsReal(actual);
  const Tensor b = AsReal(expected);
  int64_t count = 0;
  int64_t worst = 0;
  double worst_size = -1;
  std::string lines;
  for (int64_t i = 0; i < a.size(); ++i) {
    const Gap gap = GapAt(comparison, a, b, i);
    largest = std::max(largest, gap.size);
    if (gap.is_allowed) continue;
    if (gap.size > worst_size) {
      worst = i;
      worst_size = gap.size;
    }
    if (++count > kShownElements) continue;
    lines += fmt::format("\n      {}: {}", PositionText(a.dims(), i),
                         pair_text(ElementText(a, i), ElementText(b, i)));
  }
  if (count == 0) return "";
  return fmt::format("{} of {} elements differ, by up to {:.3g} at {}{}", count, a.size(),
                     worst_size, PositionText(a.dims(), worst), lines);
}

}  // namespace

Result<Comparison> Comparison::Of(const Arguments& arguments) {
  Comparison comparison;
  ASSIGN_OR_RETURN(comparison.rtol, arguments.Number("rtol"));
  ASSIGN_OR_RETURN(comparison.atol, arguments.Number("atol"));
  return comparison;
}

Result<std::string> Comparison::Run(const std::vector<Tensor>& actual,
                                    const std::vector<Tensor>& expected) const {
  if (actual.size() != expected.size()) {
    return Error(Code::kPlugin, "the numbers of outputs differ: {} {}, {} {}", actual_name,
                 actual.size(), expected_name, expected.size());
  }
  double largest = 0;
  std::string report;
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string text = Mismatch(*this, actual[i], expected[i], largest);
    if (!text.empty())
      report += fmt::format("{}output {}: {}", report.empty() ? "" : "\n    ", i, text);
  }
  if (!report.empty()) return Error(Code::kPlugin, "{}", report);
  return largest == 0 ? "equal" : fmt::format("equal within {:.3g}", largest);
}

}  // namespace openatc::opptool
