// A model's longest position is the height of the tables that it looks positions up in.
#pragma once

#include <optional>

#include "base/status.h"
#include "runtime/variants/graph_variant.h"

namespace openatc {

// Puts a check ahead of each such look-up. Without it a Slice would just come out short, and be
// broadcast. `mask` is an input from which positions may be counted.
Status CheckPositionLimits(GraphVariant& variant, std::optional<int> mask);

}  // namespace openatc
