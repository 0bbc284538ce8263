// Where the time of a run goes.
#pragma once

#include <cstddef>

#include "base/status.h"
#include "runtime/loaded_model.h"

namespace openatc::omtool {

// Runs the model `runs` times, and prints the mean time of each node and of each operator.
Status PrintProfile(const LoadedModel& model, ArrayRef<Datum> inputs, size_t runs);

}  // namespace openatc::omtool
