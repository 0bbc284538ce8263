// What a reduced precision costs, for people and for scripts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "atc/calibrate/trials.h"

namespace openatc {

struct AccuracyReport {
  Precision precision = Precision::kF32;
  int64_t samples = 0;
  std::vector<OutputAccuracy> outputs;
  std::vector<NodeLoss> nodes;      // those in reduced precision, the worst first
  std::vector<std::string> pinned;  // for the sake of the floor

  std::string Text() const;
  std::string Json() const;
};

}  // namespace openatc
