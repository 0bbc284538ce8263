#include "base/shell_quote.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>

namespace openatc {

bool IsUtf8(std::string_view text) {
  const auto* begin = reinterpret_cast<const llvm::UTF8*>(text.data());
  return llvm::isLegalUTF8String(&begin, begin + text.size()) != 0;
}

std::string ShellQuote(std::string_view text) {
  const auto is_plain = [](char c) {
    return llvm::isAlnum(c) || llvm::is_contained("_-+=.,/:", c);
  };
  const auto is_control = [](char c) { return llvm::isASCII(c) && !llvm::isPrint(c); };
  const bool can_show = IsUtf8(text) && std::ranges::none_of(text, is_control);
  if (can_show && !text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = can_show ? "'" : "$'";
  for (const char c : text) {
    if (can_show) {
      word += c == '\'' ? R"('\'')" : std::string(1, c);
    } else {
      word += llvm::isPrint(c) && c != '\'' && c != '\\'
                  ? std::string(1, c)
                  : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    }
  }
  return word + "'";
}

}  // namespace openatc
