// The arguments of the atc command, which gflags reads.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "graph/shapes/shape.h"

namespace openatc {

struct CommandLine {
  bool asks_for_help = false;
  bool asks_for_version = false;
  std::vector<std::pair<std::string, std::string>> flags;  // for SetFlags
};

// `words` start with the program's name. Call it once: gflags has one set of flags for a process.
Result<CommandLine> ReadCommandLine(ArrayRef<char*> words);

}  // namespace openatc
