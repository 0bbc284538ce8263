#include "parser/text_file.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <utility>

#include "base/file.h"

namespace openatc {

Result<std::string> PlainText(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}};
  std::string decoded;
  const llvm::ArrayRef<char> units(bytes.data(), bytes.size());
  if (llvm::hasUTF16ByteOrderMark(units) && bytes.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(units, decoded)) {
    bytes = decoded;
  }
  if (bytes.find('\0') != std::string_view::npos) {
    return Invalid("it is not UTF-8 text").Fix("save it as UTF-8");
  }
  std::string text;
  while (!bytes.empty()) {
    const auto* odd =
        llvm::find_if(kSpellings, [&](const auto& row) { return bytes.starts_with(row.first); });
    const bool is_plain = odd == std::end(kSpellings);
    text += is_plain ? bytes.substr(0, 1) : odd->second;
    bytes.remove_prefix(is_plain ? 1 : odd->first.size());
  }
  return text;
}

Result<std::string> ReadPlainText(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  Result<std::string> text = PlainText(bytes);
  RETURN_IF_ERROR(text.status().At(path));
  return text;
}

}  // namespace openatc
