// Tries what an operator claims: that it is pure or elementwise, works in place, or takes channels
// last.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/opptool/difference.h"
#include "tools/opptool/guarded_run.h"

namespace openatc::opptool {

struct ClaimOutcome {
  std::string_view claim;
  Result<std::string> text;
  bool is_skipped = false;  // the text says why
};

// One for each claim of each custom node of the run. The kernels are those of `device`, or the
// CPU's if it is empty.
std::vector<ClaimOutcome> CheckClaims(const GuardedRun& run, bool is_repeatable,
                                      const Comparison& comparison, const Resolver& resolver,
                                      const std::string& device);

}  // namespace openatc::opptool
