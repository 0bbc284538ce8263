// --embed_opp: puts the libraries of a program's custom operators into the program.
#pragma once

#include "base/status.h"
#include "om/program.h"

namespace openatc {

// Follows the recording of the operators. Warns of each thing that it cannot carry.
Status EmbedOperators(Program& program);

}  // namespace openatc
