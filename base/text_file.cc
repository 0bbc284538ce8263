#include "base/text_file.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <optional>
#include <utility>

#include "base/file.h"
#include "base/file_kind.h"

namespace openatc {
namespace {

using llvm::StringRef;

struct LookAlike {
  std::string_view bytes;
  std::string_view name;
  std::string_view plain;
};

constexpr LookAlike kLookAlikes[] = {
    {"\u201C", "a typographic quote", "\""},
    {"\u201D", "a typographic quote", "\""},
    {"\u201E", "a typographic quote", "\""},
    {"\u00AB", "a typographic quote", "\""},
    {"\u2018", "a typographic quote", "'"},
    {"\u2019", "a typographic quote", "'"},
    {"\u2013", "a typographic dash", "-"},
    {"\u2212", "a typographic minus", "-"},
    {"\uFF1A", "a full-width colon", ":"},
    {"\uFF0C", "a full-width comma", ","},
    {"\uFF1B", "a full-width semicolon", ";"},
    {"\u3000", "a full-width space", "space"},
    // As Windows-1252 has them. No UTF-8 character starts with these bytes.
    {"\x91", "a typographic quote", "'"},
    {"\x93", "a typographic quote", "\""},
};

const LookAlike* LookAlikeAt(StringRef text) {
  const auto* found =
      llvm::find_if(kLookAlikes, [&](const LookAlike& row) { return text.startswith(row.bytes); });
  return found == std::end(kLookAlikes) ? nullptr : found;
}

std::string Remedy(const LookAlike& odd) {
  return fmt::format("type a plain {} in its place", odd.plain);
}

Status CheckIsText(std::string_view bytes) {
  constexpr std::string_view kRemedy = "give a text file, saved as UTF-8";
  const std::optional<FileKind> kind = RecognizeFile(bytes);
  if (kind && kind->format != FileFormat::kText && kind->format != FileFormat::kEmpty) {
    return kind->InsteadOf("the text that was expected").Fix(kRemedy);
  }
  if (bytes.find('\0') == std::string_view::npos) return OkStatus();
  return Invalid("it is not UTF-8 text").Fix(kRemedy);
}

}  // namespace

Result<std::string> PlainText(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"\uFEFF", ""}, {"\u200B", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}};
  std::string decoded;
  const llvm::ArrayRef<char> units(bytes.data(), bytes.size());
  if (llvm::hasUTF16ByteOrderMark(units) && bytes.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(units, decoded)) {
    bytes = decoded;
  }
  RETURN_IF_ERROR(CheckIsText(bytes));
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

Status RefuseLookAlike(std::string_view value) {
  const LookAlike* odd = LookAlikeAt(value);
  return odd == nullptr ? OkStatus() : Invalid("it starts with {}", odd->name).Fix(Remedy(*odd));
}

Status MentionLookAlike(const Status& error, std::string_view text, int line) {
  if (error.ok()) return error;
  StringRef rest = text;
  for (int i = 1; i < line && !rest.empty(); ++i) rest = rest.split('\n').second;
  for (rest = rest.take_front(rest.find_first_of("#\n")); !rest.empty();) {
    if (const LookAlike* odd = LookAlikeAt(rest)) {
      return Error(error.code(), "the line has {}: {}", odd->name, error.cause()).Fix(Remedy(*odd));
    }
    rest = rest.substr(llvm::getNumBytesForUTF8(rest.front()));
  }
  return error;
}

}  // namespace openatc
