// A model's inputs, from the command line.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "graph/data/datum.h"
#include "runtime/loaded_model.h"

namespace openatc::omtool {

// Each argument is NAME=FILE, or a FILE for the next input that has none. Inputs that get no file
// stay empty.
Result<std::vector<Datum>> ReadInputs(const LoadedModel& model, ArrayRef<std::string> arguments);

// Makes up the required inputs that are empty, with a note for each.
Status GenerateMissingInputs(const Program& program, std::vector<Datum>& inputs);

}  // namespace openatc::omtool
