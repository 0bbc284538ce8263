// Uses a model that a reader has accepted, since that is where its oversights show.
#pragma once

#include <string_view>

#include "base/status.h"
#include "om/program.h"

namespace openatc::fuzz {

// Ends the process with the report, unless it is a success or a lack of memory.
void MustSucceed(const Status& status);

// Describes an offline model, loads it without trusting its code, and runs it on made-up inputs.
Status LoadAndRun(std::string_view file);

// The same for what the compiler has made, which the reader has to accept.
Status SaveAndRun(const Program& program);

}  // namespace openatc::fuzz
