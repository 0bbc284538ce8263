// What atc --help prints.
#pragma once

#include <string>

namespace openatc {

std::string HelpText();

}  // namespace openatc
