// Any text as one word of a command.
#pragma once

#include <string>
#include <string_view>

namespace openatc {

bool IsUtf8(std::string_view text);

// Bare where that is safe. Bytes that cannot be shown take the $'...' form, which bash and zsh
// read.
std::string ShellQuote(std::string_view text);

}  // namespace openatc
