// The readers that are fuzzed. docs/testing.md says how to run them.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/shapes/shape.h"
#include "tests/fuzz/mutators.h"

namespace openatc::fuzz {

struct Target {
  std::string_view name;
  // Reads the input, and uses what it gets. The result is what a user would be told.
  Status (*read)(std::string_view input);
  Mutator mutate;
};

ArrayRef<Target> Targets();

// Reads within a small allowance for each tensor. Ends the process if the reader blames itself.
Status Try(const Target& target, std::string_view input);

}  // namespace openatc::fuzz
