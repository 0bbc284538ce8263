// Loads the libraries that a model carries. Safe to use from any thread.
#pragma once

#include "base/status.h"
#include "om/program.h"
#include "plugin/resolver.h"

namespace openatc {

// Runs the program's embedded code, and shows its operators to this resolver and to no other. Equal
// code is loaded once, and stays until the process ends.
Status LoadEmbeddedOperators(const Program& program, Resolver& resolver);

}  // namespace openatc
