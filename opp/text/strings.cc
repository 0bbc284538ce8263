// Operators on UTF-8 strings.
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>
#include <re2/re2.h>

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <unordered_set>

#include "base/quote.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The importer broadcasts the operands.
Status InferConcat(InferContext& c) {
  if (ProvablyDiffer(c.shape(0), c.shape(1)))
    return Invalid("{} and {} differ", c.shape(0), c.shape(1));
  return SameShape(c);
}

Status RunConcat(RunContext& c) {
  const auto* x = c.input<std::string_view>(0);
  const auto* y = c.input<std::string_view>(1);
  for (int64_t i = 0; i < c.output(0).size(); ++i)
    c.output(0).SetString(i, std::string(x[i]).append(y[i]));
  return OkStatus();
}

REG_OP(StringConcat)
    .Doc("Joins strings pair by pair, with broadcasting.")
    .INPUT(X, "string")
    .INPUT(Y, "string")
    .OUTPUT(Z, "string")
    .Infer(InferConcat)
    .Kernel(RunConcat);

// As Python's str.split: without a delimiter, runs of white space separate and none is kept.
std::vector<std::string_view> SplitText(std::string_view text, std::string_view delimiter,
                                        int64_t limit) {
  constexpr std::string_view kSpaces = " \t\n\r\v\f";
  std::vector<std::string_view> parts;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
      if (text.empty()) return parts;
    }
    const size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (end == std::string_view::npos || static_cast<int64_t>(parts.size()) == limit) break;
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  parts.push_back(text);
  return parts;
}

Status InferSplit(InferContext& c) {
  RETURN_IF_ERROR(c.SetShape(0, c.shape(0).Append({Dim::Unknown()})));
  return c.SetShape(1, c.shape(0));
}

Status RunSplit(RunContext& c) {
  std::vector<std::vector<std::string_view>> rows;
  int64_t width = 0;
  auto* count = c.output<int64_t>(1);
  for (const std::string_view text : c.input(0).values<std::string_view>()) {
    rows.push_back(SplitText(text, c.attrs().String("delimiter"), c.attrs().Int("maxsplit")));
    *count = static_cast<int64_t>(rows.back().size());
    width = std::max(width, *count++);
  }
  Dims dims(c.input(0).dims().begin(), c.input(0).dims().end());
  dims.push_back(width);
  ASSIGN_OR_RETURN(Tensor * parts, c.AllocateOutput(0, dims));
  for (size_t i = 0; i < rows.size(); ++i) {
    std::copy(rows[i].begin(), rows[i].end(), parts->data<std::string_view>() + i * width);
  }
  return OkStatus();
}

REG_OP(StringSplit)
    .Doc("Cuts each string at a delimiter, and counts the pieces.")
    .INPUT(X, "string")
    .OUTPUT(Y, "string")
    .OUTPUT(Z, "i64")
    .ATTR(delimiter, String, "")
    .ATTR(maxsplit, Int, -1)
    .SizesOutputs()
    .Infer(InferSplit)
    .Kernel(RunSplit);

Result<std::shared_ptr<void>> CompilePattern(const Node& node) {
  const std::string& pattern = node.attrs.String("pattern");
  auto regex = std::make_shared<RE2>(pattern, RE2::Quiet);
  if (regex->ok()) return regex;
  return Invalid("pattern {} is not valid: {}", Quote(pattern), regex->error())
      .Fix("use RE2's syntax");
}

Status InferMatch(InferContext& c) {
  RETURN_IF_ERROR(CompilePattern(c.node()).status());
  return SameShape(c);
}

Status RunMatch(RunContext& c) {
  bool* matches = c.output<bool>(0);
  for (const std::string_view text : c.input(0).values<std::string_view>()) {
    *matches++ = RE2::FullMatch({text.data(), text.size()}, c.state<RE2>());
  }
  return OkStatus();
}

REG_OP(RegexFullMatch)
    .Doc("Whether each string as a whole matches an RE2 pattern.")
    .INPUT(X, "string")
    .OUTPUT(Y, "bool")
    .REQUIRED_ATTR(pattern, String)
    .Infer(InferMatch)
    .State(CompilePattern)
    .UnboundedWork()
    .Kernel(RunMatch);

// Unicode's simple case mapping, the same whatever locales the machine has.
Result<std::string> WithCase(std::string_view text, bool upper) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kUnicode == nullptr)
    return Unsupported("the locale C.UTF-8 is missing").Fix("install libc-bin");
  std::wstring wide;
  std::string changed;
  if (!llvm::ConvertUTF8toWide(llvm::StringRef(text), wide)) {
    return Invalid("a string is not valid UTF-8").Fix("encode all text as UTF-8");
  }
  for (wchar_t& letter : wide) {
    letter =
        static_cast<wchar_t>(upper ? towupper_l(letter, kUnicode) : towlower_l(letter, kUnicode));
  }
  llvm::convertWideToUTF8(wide, changed);
  return changed;
}

Status InferNormalizer(InferContext& c) {
  const std::string& action = c.attrs().String("case_change_action");
  if (action != "NONE" && action != "LOWER" && action != "UPPER") {
    return Invalid("case_change_action is {}", Quote(action)).Fix("use NONE, LOWER or UPPER");
  }
  const Shape& shape = c.shape(0);
  if (shape.rank() != 1 && (shape.rank() != 2 || ProvablyDiffer(shape[0], 1))) {
    return Invalid("the input is {}", shape).Fix("give it the shape [C] or [1,C]");
  }
  return c.SetShape(0, shape.DropBack(1).Append({Dim::Unknown()}));
}

Status RunNormalizer(RunContext& c) {
  const auto key_of = [&](std::string_view word) -> Result<std::string> {
    if (c.attrs().Bool("is_case_sensitive")) return std::string(word);
    return WithCase(word, /*upper=*/false);
  };
  std::unordered_set<std::string> stopwords;
  for (const std::string& word : c.attrs().Strings("stopwords")) {
    ASSIGN_OR_RETURN(std::string key, key_of(word));
    stopwords.insert(std::move(key));
  }
  const std::string& action = c.attrs().String("case_change_action");
  std::vector<std::string> kept;
  for (const std::string_view word : c.input(0).values<std::string_view>()) {
    ASSIGN_OR_RETURN(const std::string key, key_of(word));
    if (stopwords.contains(key)) continue;
    kept.emplace_back(word);
    if (action == "NONE") continue;
    ASSIGN_OR_RETURN(kept.back(), WithCase(word, action == "UPPER"));
  }
  if (kept.empty()) kept.emplace_back();
  Dims dims(c.input(0).rank(), 1);
  dims.back() = static_cast<int64_t>(kept.size());
  return c.SetOutput(0, Tensor::OfStrings(dims, kept));
}

REG_OP(StringNormalizer)
    .Doc("Drops stop words, and changes the case of the rest.")
    .INPUT(X, "string")
    .OUTPUT(Y, "string")
    .ATTR(case_change_action, String, "NONE")
    .ATTR(is_case_sensitive, Int, 0)
    .ATTR(locale, String, "")
    .ATTR(stopwords, ListString, Dims{})
    .SizesOutputs()
    .Infer(InferNormalizer)
    .Kernel(RunNormalizer);

}  // namespace
}  // namespace openatc
