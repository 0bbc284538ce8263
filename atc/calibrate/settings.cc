#include "atc/calibrate/settings.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <string>
#include <utility>

#include "base/quote.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr int64_t kMaxImageSide = 16384;

// "0.5" or "1/255".
std::optional<double> ParseNumber(StringRef text) {
  const auto [above, below] = text.split('/');
  double numerator = 0;
  double denominator = 1;
  if (above.trim().getAsDouble(numerator)) return std::nullopt;
  if (text.contains('/') && below.trim().getAsDouble(denominator)) return std::nullopt;
  const double number = numerator / denominator;
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Result<std::vector<double>> ParseNumbers(const std::string& text, std::string_view flag) {
  SmallVector<StringRef> items;
  llvm::SplitString(text, items, ",; \t");
  std::vector<double> numbers;
  for (const StringRef item : items) {
    const std::optional<double> number = ParseNumber(item);
    if (!number) {
      return Invalid("{} is not a number", Quote(item))
          .At(flag)
          .Fix("give one number, or one for each channel, as in 0.5,0.4,0.3 or 1/255");
    }
    numbers.push_back(*number);
  }
  return numbers;
}

Result<RangeRule> ReadRangeRule(const CompileOptions& options) {
  RangeRule rule;
  const std::string method = StringRef(options.calibration_method).lower();
  if (method == "max") {
    rule.method = RangeRule::Method::kMax;
  } else if (method == "kl") {
    rule.method = RangeRule::Method::kKl;
  } else if (!method.empty() && method != "percentile") {
    return Invalid("{} is not one of its values", Quote(options.calibration_method))
        .At("--calibration_method")
        .Fix("use max, percentile or kl");
  }
  if (options.calibration_percentile.empty()) return rule;
  rule.percentile = ParseNumber(options.calibration_percentile).value_or(0);
  if (rule.percentile <= 50 || rule.percentile > 100) {
    return Invalid("{} is not a percentage above 50", Quote(options.calibration_percentile))
        .At("--calibration_percentile")
        .Fix("write it as in 99.99");
  }
  if (rule.method == RangeRule::Method::kPercentile) return rule;
  return Invalid("the method {} has no percentile", method)
      .At("--calibration_percentile")
      .Fix("drop this flag, or --calibration_method");
}

Result<ImageRule> ReadImageRule(const CompileOptions& options) {
  ImageRule rule;
  const std::string resize = StringRef(options.calibration_resize).lower();
  rule.crops = !resize.empty() && resize != "stretch";
  if (rule.crops && resize != "crop" &&
      (StringRef(resize).getAsInteger(10, rule.shorter_side) || rule.shorter_side < 1 ||
       rule.shorter_side > kMaxImageSide)) {
    return Invalid("{} is not one of its values", Quote(options.calibration_resize))
        .At("--calibration_resize")
        .Fix("use stretch, crop, or the length of the shorter side before the crop, as in 256");
  }
  const std::string color = StringRef(options.calibration_color).lower();
  rule.is_bgr = color == "bgr";
  if (!color.empty() && !rule.is_bgr && color != "rgb") {
    return Invalid("{} is not one of its values", Quote(options.calibration_color))
        .At("--calibration_color")
        .Fix("use rgb or bgr");
  }
  ASSIGN_OR_RETURN(rule.mean, ParseNumbers(options.calibration_mean, "--calibration_mean"));
  ASSIGN_OR_RETURN(rule.scale, ParseNumbers(options.calibration_scale, "--calibration_scale"));
  rule.is_given = !resize.empty() || !color.empty() || !rule.mean.empty() || !rule.scale.empty();
  return rule;
}

}  // namespace

Result<PrecisionSettings> ReadPrecisionSettings(const CompileOptions& options) {
  PrecisionSettings settings;
  ASSIGN_OR_RETURN(settings.ranges, ReadRangeRule(options));
  ASSIGN_OR_RETURN(settings.images, ReadImageRule(options));
  if (!options.accuracy_floor.empty()) {
    const double floor = ParseNumber(options.accuracy_floor).value_or(0);
    if (floor <= 0 || floor >= 1) {
      return Invalid("{} is not a number between 0 and 1", Quote(options.accuracy_floor))
          .At("--accuracy_floor")
          .Fix("give the least cosine with float32 that you accept, as in 0.999");
    }
    settings.floor = floor;
  }
  if (options.calibration_data.empty() && (settings.floor || !options.accuracy_report.empty())) {
    return Invalid("there is no data on which to measure the accuracy")
        .At(settings.floor ? "--accuracy_floor" : "--accuracy_report")
        .Fix("add --calibration_data=FOLDER");
  }
  return settings;
}

}  // namespace openatc
