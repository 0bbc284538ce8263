// Loads the libraries that a model carries. Safe to use from any thread.
#pragma once

#include "base/status.h"
#include "om/program.h"
#include "plugin/ge/pinned.h"

namespace openatc {

// Runs the program's embedded code, and gives the operators that it defines. No other model sees
// them. Equal code is loaded once, and stays until the process ends.
Result<PinnedOperators> LoadEmbeddedOperators(const Program& program);

}  // namespace openatc
