#include "tools/opptool/scaffold/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>

#include "base/status.h"

namespace openatc::scaffold {
namespace {

using llvm::StringRef;

constexpr size_t kMaxNameLength = 48;
constexpr size_t kMaxShownLength = 80;

constexpr std::string_view kPythonWords =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield self others compute infer_shape infer_type";

// Keywords, macros, and what the templates and the adapters name themselves.
constexpr std::string_view kReservedVariables =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator "
    "or or_eq private protected public register reinterpret_cast requires return short signed "
    "sizeof static static_assert static_cast struct switch template this thread_local throw true "
    "try typedef typeid typename typeof union unsigned using virtual void volatile while xor "
    "xor_eq assert errno i386 linux math_errhandling stderr stdin stdout unix attributes attrs "
    "batch_size block_id block_num config config_proto context control ctx custom_op_name device "
    "dtype element_type executor_type f graph has_input i input inputs max_batch_size node "
    "num_args num_threads original_type output output_count output_data output_shape outputs seed "
    "spec status ws";

// What REG_OP's class, or a template, has under such a name.
constexpr std::string_view kReservedTypes =
    "Adopt AscendString Clause CreateDeclaredOperator DeclareAll DeclareAttr DeclareInput "
    "DeclareOutput DeclareRequiredAttr DynamicInputRegister DynamicInputRegisterByIndex Dot "
    "Execute ExecuteAs GetAttr GetDynamicInputDesc GetInputDesc GetOutputDesc NameRef "
    "NotImplementedError OpBool OpFloat OpInt OpListFloat OpListInt OpListString OpString OpTensor "
    "Operator PortKind Self SetAttr SetInput Target Text UpdateDynamicInputDesc UpdateInputDesc "
    "UpdateOutputDesc AllocateOutput Any Item Shape T";

bool IsAmong(std::string_view words, StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

// The runs of letters and digits. "RoIAlign_v2" has Ro, I, Align and v2.
Lines WordsOf(StringRef text) {
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  text = text.take_front(kMaxNameLength);
  Lines words;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!llvm::isAlnum(text[i])) continue;
    const bool is_before_lower = i + 1 < text.size() && is_lower(text[i + 1]);
    if (i == 0 || !llvm::isAlnum(text[i - 1]) ||
        (is_upper(text[i]) && (is_lower(text[i - 1]) || is_before_lower))) {
      words.emplace_back();
    }
    words.back() += text[i];
  }
  return words;
}

}  // namespace

std::string Join(const Lines& items, std::string_view separator) {
  return llvm::join(items, separator);
}

std::string CppLiteral(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    // Two question marks may start a trigraph.
    if (c == '"' || c == '\\' || c == '?') literal += '\\';
    literal += llvm::isPrint(c) ? std::string(1, c)
                                : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

std::string PythonLiteral(std::string_view text) {
  std::wstring characters;
  llvm::ConvertUTF8toWide(text, characters);
  std::string literal = "\"";
  for (const wchar_t c : characters) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c >= ' ' && c <= '~' ? std::string(1, static_cast<char>(c))
                                    : fmt::format("\\U{:08x}", static_cast<uint32_t>(c));
  }
  return literal + '"';
}

std::string Shown(std::string_view text) {
  std::string shown(text.substr(0, kMaxShownLength));
  for (char& c : shown) {
    if (!llvm::isAlnum(c) && !StringRef(" ./:,+-*%()").contains(c)) c = '_';
  }
  return shown + (shown.size() < text.size() ? "..." : "");
}

bool IsPythonName(std::string_view name) {
  const auto is_part = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  return !name.empty() && llvm::isAlpha(name[0]) && std::ranges::all_of(name, is_part) &&
         !IsAmong(kPythonWords, name);
}

void Namer::Reserve(std::string_view name) { taken_.insert(StringRef(name).lower()); }

std::string Namer::TypeName(std::string_view wanted) {
  Lines words = WordsOf(wanted);
  std::string name = Join(words, "");
  // Macros are spelled in capitals, or like PRId64.
  const bool may_be_macro =
      StringRef(name).upper() == name || name.starts_with("PRI") || name.starts_with("SCN");
  for (std::string& word : words) {
    if (may_be_macro) word = StringRef(word).lower();
    word[0] = llvm::toUpper(word[0]);
  }
  name = Join(words, "");
  if (!IsPythonName(name) || IsAmong(kReservedTypes, name)) name = "Custom" + name;
  return Unique(name);
}

std::string Namer::VariableName(std::string_view wanted) {
  std::string name = StringRef(Join(WordsOf(wanted), "_")).lower();
  if (name.empty() || llvm::isDigit(name[0])) name = "value" + name;
  const bool may_be_type = name.ends_with("_t");
  if (!IsPythonName(name) || IsAmong(kReservedVariables, name) || may_be_type) name += "_value";
  return Unique(name);
}

std::string Namer::Unique(const std::string& stem) {
  std::string name = stem;
  for (int number = 2; !taken_.insert(StringRef(name).lower()).second; ++number) {
    name = stem + std::to_string(number);
  }
  return name;
}

}  // namespace openatc::scaffold
