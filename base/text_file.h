// Text files as editors and web pages save them. Every reader of a typed file starts here.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// UTF-8 with "\n" at the ends of lines, and without byte-order marks, no-break spaces or zero-width
// ones. UTF-16 is known by its mark. Fails on binary data, a Git LFS pointer or a web page.
Result<std::string> PlainText(std::string_view bytes);

// Errors name the file.
Result<std::string> ReadPlainText(const std::string& path);

// Word processors and input methods put look-alikes, such as curly quotes, in the place of ASCII
// punctuation. This fails on a value that starts with one.
Status RefuseLookAlike(std::string_view value);

// Adds to a syntax error in this line of the text, counted from 1, the look-alike that it has.
Status MentionLookAlike(const Status& error, std::string_view text, int line);

}  // namespace openatc
