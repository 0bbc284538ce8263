#include "base/quote.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "base/printable.h"

namespace openatc {
namespace {

bool IsIdentifierChar(char c) { return llvm::isAlnum(c) || c == '_'; }

size_t IdentifierLength(std::string_view text) {
  if (text.empty() || llvm::isDigit(text[0])) return 0;
  return std::find_if_not(text.begin(), text.end(), IsIdentifierChar) - text.begin();
}

}  // namespace

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return Printable(quoted) + '"';
}

std::string QuoteIfNeeded(std::string_view name) {
  return !name.empty() && IdentifierLength(name) == name.size() ? std::string(name) : Quote(name);
}

Result<std::string> ParseName(std::string_view& text) {
  if (const size_t length = IdentifierLength(text); length > 0) {
    std::string name(text.substr(0, length));
    text.remove_prefix(length);
    return name;
  }
  if (!text.starts_with('"')) return Invalid("expected a name");
  std::string name;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return name;
    }
    if (text[i] != '\\' || i + 1 == text.size()) {
      name += text[i];
    } else if (text[++i] != 'x') {
      name += text[i];
    } else if (i + 2 < text.size() && llvm::isHexDigit(text[i + 1]) &&
               llvm::isHexDigit(text[i + 2])) {
      name += static_cast<char>(llvm::hexFromNibbles(text[i + 1], text[i + 2]));
      i += 2;
    } else {
      return Invalid("\\x needs two hexadecimal digits");
    }
  }
  return Invalid("a quotation mark is not closed");
}

}  // namespace openatc
