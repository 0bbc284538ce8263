// Builds a kernel's source into a shared library, with the machine's C++ compiler.
#pragma once

#include <string>
#include <vector>

namespace openatc::acl {

struct KernelSource {
  std::string name;
  std::string text;
  std::vector<std::string> header_names;
  std::vector<std::string> headers;
};

// The packed binary. The compiler's output, and the cause of a failure, go to `log`. No shell is
// involved: each option is one argument.
std::string BuildKernel(const KernelSource& source, const std::vector<std::string>& options,
                        std::string& log);

}  // namespace openatc::acl
