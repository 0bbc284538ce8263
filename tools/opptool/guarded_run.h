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

// Which object of a GE class runs. In a model it is always one that Deserialize has filled.
enum class Object : uint8_t { kDeserialized, kAsCompiled };

Result<GuardedRun> RunGuarded(const Trial& trial, const Resolver& resolver, uint8_t filler,
                              Object object = Object::kDeserialized);

// Whether the class can run without Deserialize, which it need not. A child process finds out,
// since the attempt may crash.
bool RunsAsCompiled(const Trial& trial, const Resolver& resolver);

}  // namespace openatc::opptool
