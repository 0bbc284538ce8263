// Text files as editors and web pages save them.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// UTF-8 with "\n" at the ends of lines, and without byte-order marks or no-break spaces. UTF-16 is
// known by its mark. Fails on binary data.
Result<std::string> PlainText(std::string_view bytes);

// Errors name the file.
Result<std::string> ReadPlainText(const std::string& path);

}  // namespace openatc
