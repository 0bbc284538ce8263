// Whether a tensor agrees with the reference's.
#pragma once

#include <optional>
#include <string>

#include "tools/omtool/tracer.h"

namespace openatc::omtool {

struct Agreement {
  // Floats may differ by atol + rtol * the largest finite expected magnitude, and by one level
  // where they were quantised. NaN and infinity must match, and all else be equal.
  static Agreement Of(const TracedTensor& found, const TracedTensor& expected,
                      std::optional<double> rtol, std::optional<double> atol);

  double error = 0;      // the largest difference, as a share of the largest expected magnitude
  std::string mismatch;  // empty if they agree
};

}  // namespace openatc::omtool
