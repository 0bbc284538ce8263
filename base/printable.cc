#include "base/printable.h"

#include <fmt/format.h>
#include <llvm/Support/ConvertUTF.h>

namespace openatc {
namespace {

// Of the character that starts `text`; 0 if that cannot be shown.
size_t PrintableLength(std::string_view text) {
  const auto* bytes = reinterpret_cast<const llvm::UTF8*>(text.data());
  if (bytes[0] < 0x80) return bytes[0] < ' ' || bytes[0] == 0x7f ? 0 : 1;
  if (llvm::isLegalUTF8Sequence(bytes, bytes + text.size()) == 0) return 0;
  const bool is_control = bytes[0] == 0xc2 && bytes[1] < 0xa0;  // U+0080 to U+009F
  return is_control ? 0 : llvm::getNumBytesForUTF8(bytes[0]);
}

std::string Escaped(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = kept.find(text[0]) != std::string_view::npos ? 1 : PrintableLength(text);
    if (length == 0) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    shown += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return shown;
}

}  // namespace

std::string Printable(std::string_view text) { return Escaped(text, ""); }
std::string PrintableLines(std::string_view text) { return Escaped(text, "\n\t"); }

}  // namespace openatc
