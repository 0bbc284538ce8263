#include "atc/cli/command_line.h"

#include <gflags/gflags.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <deque>

#include "atc/options/flags.h"
#include "atc/options/values.h"
#include "base/error_number.h"
#include "base/log.h"
#include "base/quote.h"

namespace GFLAGS_NAMESPACE {
// What gflags calls on a mistake, exit by default. The library exports it without a header.
extern void (*gflags_exitfunc)(int);
}  // namespace GFLAGS_NAMESPACE

DEFINE_bool(h, false, "");

namespace openatc {
namespace {

using llvm::StringRef;

struct Refusal {};

template <typename T>
void Register(const char* name) {
  static auto& values = *new std::deque<T>;  // gflags keeps pointers into it
  T* value = &values.emplace_back();
  const gflags::FlagRegisterer registered(name, "", __FILE__, value, &values.emplace_back());
}

Result<const Flag*> FlagIn(StringRef word) { return FindFlag(word.ltrim('-').split('=').first); }

// gflags does not tell its caller which word it refused, and gives no remedy.
Status ExplainRefusal(ArrayRef<char*> arguments) {
  for (const StringRef word : arguments) {
    if (!word.startswith("-")) continue;
    ASSIGN_OR_RETURN(const Flag* flag, FlagIn(word));
    if (flag->type != Flag::Type::kSwitch && !word.contains('=') &&
        word.data() == arguments.back()) {
      return Numbered(ErrorNumber::kEmptyFlag, Invalid("--{} has no value", flag->name))
          .Fix(fmt::format("write it as --{}=VALUE", flag->name));
    }
    if (flag->type == Flag::Type::kSwitch && word.contains('=')) {
      RETURN_IF_ERROR(ParseTruth(word.split('=').second).status().At(word.split('=').first));
    }
  }
  return Invalid("a true-or-false flag has another value").Fix("use true or false");
}

// To gflags a switch stands alone, so it leaves over the value in `--optimize false`.
Status TakeAsValue(const char* leftover, ArrayRef<char*> words) {
  const auto* place = llvm::find(words, leftover);
  const StringRef before = *(place - 1);
  const Result<const Flag*> flag = FlagIn(before);
  if (!before.startswith("-") || before.contains('=') || !flag.ok() ||
      (*flag)->type != Flag::Type::kSwitch) {
    return Invalid("{} is not a flag", Quote(leftover))
        .Fix("write --name=value, and quote a value that has spaces or semicolons");
  }
  const bool is_given_again = std::any_of(place, words.end(), [&](StringRef word) {
    return word.startswith("-") && FlagIn(word).ok() && *FlagIn(word) == *flag;
  });
  if (is_given_again || !gflags::SetCommandLineOption((*flag)->name, leftover).empty()) {
    return OkStatus();
  }
  return Invalid("{} is not a truth value", Quote(leftover)).At(before).Fix("use true or false");
}

// The word with its flag's whole name, if it has the start of only one, as --out_node does.
std::string WrittenOut(StringRef word) {
  const StringRef start = word.drop_front(2).split('=').first;
  gflags::CommandLineFlagInfo known;
  if (!word.startswith("--") || gflags::GetCommandLineFlagInfo(start.str().c_str(), &known)) {
    return word.str();
  }
  const auto begins = [&](const Flag& flag) { return StringRef(flag.name).startswith(start); };
  if (llvm::count_if(AllFlags(), begins) != 1) return word.str();
  const char* name = llvm::find_if(AllFlags(), begins)->name;
  Note(fmt::format("taking --{} as --{}", start.str(), name));
  return fmt::format("--{}{}", name, word.drop_front(2 + start.size()).str());
}

}  // namespace

Result<CommandLine> ReadCommandLine(ArrayRef<char*> typed) {
  for (const Flag& flag : AllFlags()) {
    (flag.type == Flag::Type::kSwitch ? Register<bool> : Register<std::string>)(flag.name);
  }
  std::deque<std::string> texts;
  std::vector<char*> words;
  for (const char* word : typed) words.push_back(texts.emplace_back(WrittenOut(word)).data());
  std::vector<gflags::CommandLineFlagInfo> before, after;
  gflags::GetAllFlags(&before);

  std::vector<char*> sorted = words;  // gflags moves the words that are no flags to the end
  int argc = static_cast<int>(sorted.size());
  char** argv = sorted.data();
  GFLAGS_NAMESPACE::gflags_exitfunc = [](int) { throw Refusal(); };
  try {
    gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  } catch (const Refusal&) {
    return ExplainRefusal(ArrayRef<char*>(words).drop_front());
  }
  for (int i = 1; i < argc; ++i) RETURN_IF_ERROR(TakeAsValue(argv[i], words));

  // SetFlags refuses those of gflags and glog themselves, such as --flagfile.
  gflags::GetAllFlags(&after);
  CommandLine line;
  for (const auto& [was, flag] : llvm::zip(before, after)) {
    if (flag.is_default == was.is_default && flag.current_value == was.current_value) continue;
    line.asks_for_help |= flag.name == "help" || flag.name == "h";
    line.asks_for_version |= flag.name == "version";
    line.flags.emplace_back(flag.name, flag.current_value);
  }
  return line;
}

}  // namespace openatc
