// Text from a model or a file, made safe to show.
#pragma once

#include <string>
#include <string_view>

namespace openatc {

// Control characters, and bytes that are not UTF-8, become \xHH. So a name can neither forge a
// line nor drive a terminal.
std::string Printable(std::string_view text);
// The same for a whole message, which keeps its line breaks and tabs.
std::string PrintableLines(std::string_view text);

}  // namespace openatc
