// Reads the model that the options name, with the input shapes and the outputs that they ask for.
#pragma once

#include <string>
#include <vector>

#include "atc/options/options.h"
#include "atc/ports/gears.h"
#include "base/status.h"
#include "om/program.h"

namespace openatc {

struct SourceModel {
  Program program;
  std::vector<std::string> output_aliases;  // "node:index", where the model has such names
  GearColumns gear_columns;
};

// An ONNX or Caffe file, or a GE graph. Its size widens the active CompileBudget.
Result<SourceModel> ReadSourceModel(const CompileOptions& options);

}  // namespace openatc
