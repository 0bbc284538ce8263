// What atc --help and atc --completions print.
#pragma once

#include <string>

namespace openatc {

std::string HelpText();

// In the form that cmake/package/completion.bash reads.
std::string CompletionText();

}  // namespace openatc
