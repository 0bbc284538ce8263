// What atc tells of a model in JSON.
#pragma once

#include <string>

#include "atc/compile.h"

namespace openatc {

// The JSON of --mode=1.
std::string ProgramJson(const Program& program);

// The JSON of --check_report. `outcome` is that of reading the model.
std::string CheckReport(const CompileOptions& options, const Status& outcome);

}  // namespace openatc
