// The flags of calibration and accuracy, read and checked.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "atc/compile.h"
#include "base/status.h"

namespace openatc {

struct RangeRule {
  enum class Method : uint8_t { kMax, kPercentile, kKl };

  Method method = Method::kPercentile;
  double percentile = 99.999;
};

// How an image file becomes an input.
struct ImageRule {
  bool crops = false;        // keeps the proportions, and takes the middle
  int64_t shorter_side = 0;  // before the crop; 0 for the least that covers the input
  bool is_bgr = false;
  // Empty, or one number, or one for each channel.
  std::vector<double> mean;
  std::vector<double> scale;
  bool is_given = false;  // any of its flags
};

struct PrecisionSettings {
  RangeRule ranges;
  ImageRule images;
  std::optional<double> floor;
};

// Refuses a flag that needs data where there is none.
Result<PrecisionSettings> ReadPrecisionSettings(const CompileOptions& options);

}  // namespace openatc
