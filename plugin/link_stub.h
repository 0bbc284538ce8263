// A shared library that holds nothing, and only asks for others.
#pragma once

#include <string>
#include <vector>

namespace openatc {

// The libraries that are loaded for it find their symbols in each other, in this order. Unlike
// RTLD_GLOBAL, that changes nothing for the rest of the process.
std::string LinkStub(const std::vector<std::string>& needed);

}  // namespace openatc
