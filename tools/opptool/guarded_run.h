// Runs a small graph node by node, in guarded memory.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tools/opptool/trial.h"

namespace openatc::opptool {

// Two bytes that fill new memory. As floats they are a NaN and a small number.
inline constexpr uint8_t kFiller = 0xFF;
inline constexpr uint8_t kOtherFiller = 0x3C;

struct GuardedRun {
  std::vector<Tensor> outputs;
  Status stray_write;
  Program program;
  std::map<const Value*, Tensor> values;  // all of the program's
};

// A GE class runs as Compile left it, without Serialize and Deserialize.
Result<GuardedRun> RunGuarded(const Trial& trial, const Resolver& resolver, uint8_t filler);

}  // namespace openatc::opptool
