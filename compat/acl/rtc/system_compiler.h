// Builds a kernel's source into a shared library, with the machine's C++ compiler.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace openatc {

struct KernelSource {
  std::string name;
  std::string text;
  std::vector<std::pair<std::string, std::string>> headers;  // name and text
};

// The packed binary. The compiler's output goes to `log`, whether it succeeds or not. No shell is
// involved: each option is one argument.
Result<std::string> BuildKernel(const KernelSource& source, const std::vector<std::string>& options,
                                std::string& log);

}  // namespace openatc
