// Every reader of a file that people type starts here.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// Without a leading byte-order mark, and with "\n" at the ends of lines. Fails on all but UTF-8,
// and on what a failed download leaves.
Result<std::string> PlainText(std::string_view bytes);

// Errors name the file.
Result<std::string> ReadPlainText(const std::string& path);

// Where quotes are optional, one from a word processor would become part of the value.
Status RefuseCurlyQuote(std::string_view value);

// Adds to a syntax error in this line of the text, counted from 1, its first character beyond ASCII
// outside quotes and comments. Such a one is often invisible, or looks like the right one.
Status MentionNonAscii(const Status& error, std::string_view text, int line);

}  // namespace openatc
