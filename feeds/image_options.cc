#include "feeds/image_options.h"

#include <cmath>

#include "base/quote.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr int64_t kMaxImageSide = 16384;

}  // namespace

Result<double> ParseNumber(StringRef text) {
  const auto [above, below] = text.split('/');
  double numerator = 0;
  double denominator = 1;
  if (!above.trim().getAsDouble(numerator) &&
      !(text.contains('/') && below.trim().getAsDouble(denominator)) &&
      std::isfinite(numerator / denominator)) {
    return numerator / denominator;
  }
  return Invalid("{} is not a number", Quote(text))
      .Fix("give one number, or one for each channel, as in 0.5,0.4,0.3 or 1/255");
}

Result<ImageFit> ParseImageFit(StringRef text) {
  if (text.equals_insensitive("stretch")) return ImageFit();
  if (text.equals_insensitive("crop")) return ImageFit{.crops = true};
  const auto side_of = [](StringRef number) {
    int64_t side = 0;
    return !number.getAsInteger(10, side) && side <= kMaxImageSide ? side : 0;
  };
  if (side_of(text) > 0) return ImageFit{.crops = true, .shorter_side = side_of(text)};
  const auto [height, width] = text.split('x');
  if (side_of(height) > 0 && side_of(width) > 0) {
    return ImageFit{.height = side_of(height), .width = side_of(width)};
  }
  return Invalid("{} is not one of its values", Quote(text))
      .Fix(
          "use stretch, crop, the length of the shorter side before the crop, as in 256, or a free "
          "height and width, as in 480x640");
}

Result<bool> ParseIsBgr(StringRef text) {
  if (text.equals_insensitive("rgb")) return false;
  if (text.equals_insensitive("bgr")) return true;
  return Invalid("{} is not one of its values", Quote(text)).Fix("use rgb or bgr");
}

}  // namespace openatc
