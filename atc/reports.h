// What atc tells of a model.
#pragma once

#include <string>

#include "atc/compile.h"

namespace openatc {

// A few lines: the number of nodes, the inputs and outputs, and the gears.
std::string Summarize(const Program& program, const std::string& path);

// The JSON of --mode=1.
std::string ProgramJson(const Program& program);

// The JSON of --check_report. `outcome` is that of reading the model.
std::string CheckReport(const CompileOptions& options, const Status& outcome);

}  // namespace openatc
