// Any bytes as one token of text, and back.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// In double quotes, with \", \\ and \xHH for control characters.
std::string Quote(std::string_view text);
// Bare if it is an identifier; otherwise quoted.
std::string QuoteIfNeeded(std::string_view name);

// Reads either form from the start of `text`, and advances `text` past it.
Result<std::string> ParseName(std::string_view& text);

}  // namespace openatc
