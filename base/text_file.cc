#include "base/text_file.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include "base/file.h"
#include "base/file_kind.h"

namespace openatc {
namespace {

using llvm::StringRef;

// 0 if the text starts with none.
llvm::UTF32 FirstCharacter(StringRef text) {
  const llvm::UTF8* begin = text.bytes_begin();
  llvm::UTF32 code = 0;
  llvm::convertUTF8Sequence(&begin, text.bytes_end(), &code, llvm::strictConversion);
  return code;
}

}  // namespace

Result<std::string> PlainText(std::string_view bytes) {
  constexpr std::string_view kRemedy = "give a text file, saved as UTF-8";
  const std::optional<FileKind> kind = RecognizeFile(bytes);
  if (kind && kind->format != FileFormat::kText && kind->format != FileFormat::kEmpty) {
    return kind->InsteadOf("the text that was expected").Fix(kRemedy);
  }
  StringRef rest = bytes;
  rest.consume_front("\uFEFF");
  const llvm::UTF8* stop = rest.bytes_begin();
  llvm::isLegalUTF8String(&stop, rest.bytes_end());
  const StringRef good = rest.take_front(stop - rest.bytes_begin()).split('\0').first;
  if (good.size() < rest.size()) {
    return Invalid("line {} is not UTF-8 text", good.count('\n') + 1).Fix(kRemedy);
  }
  std::string text;
  for (size_t i = 0; i < good.size(); ++i) {
    if (!good.substr(i).startswith("\r\n")) text += good[i] == '\r' ? '\n' : good[i];
  }
  return text;
}

Result<std::string> ReadPlainText(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  Result<std::string> text = PlainText(bytes);
  RETURN_IF_ERROR(text.status().At(path));
  return text;
}

Status RefuseCurlyQuote(std::string_view value) {
  const llvm::UTF32 first = FirstCharacter(value);
  if (first < U'\u2018' || first > U'\u201F') return OkStatus();
  return Invalid("it starts with a typographic quote").Fix("type a plain \" in its place");
}

Status MentionNonAscii(const Status& error, std::string_view text, int line) {
  StringRef rest = text;
  for (int i = 1; i < line && !rest.empty(); ++i) rest = rest.split('\n').second;
  bool is_quoted = false;
  for (rest = rest.split('\n').first; !error.ok() && !rest.empty(); rest = rest.drop_front()) {
    is_quoted ^= rest[0] == '"';
    if (!is_quoted && rest[0] == '#') break;
    if (is_quoted || llvm::isASCII(rest[0])) continue;
    return Error(error.code(), "the line has \"{}\" (U+{:04X}), which is not ASCII: {}",
                 rest.take_front(llvm::getNumBytesForUTF8(rest[0])).str(), FirstCharacter(rest),
                 error.cause())
        .Fix("type a plain quote, sign or space in its place");
  }
  return error;
}

}  // namespace openatc
