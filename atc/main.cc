// The atc command.
#include <gflags/gflags.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <malloc.h>

#include <csignal>
#include <cstdio>
#include <deque>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "atc/cli/help.h"
#include "atc/compile.h"
#include "atc/options/flags.h"
#include "base/error_number.h"
#include "base/exceptions.h"
#include "base/printable.h"
#include "plugin/crash_report.h"

namespace openatc {
namespace {

bool HasArgument(ArrayRef<char*> arguments, std::string_view wanted) {
  return llvm::is_contained(arguments, wanted);
}

// gflags would end the process on these mistakes, without the lines that scripts look for.
Status CheckArguments(ArrayRef<char*> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view argument = arguments[i];
    if (!argument.starts_with('-')) {
      return Invalid("\"{}\" is not a flag", argument)
          .Fix("write --name=value, and quote a value that has spaces or semicolons");
    }
    argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
    const size_t equals = argument.find('=');
    ASSIGN_OR_RETURN(const Flag* flag, FindFlag(argument.substr(0, equals)));
    if (equals == std::string_view::npos && ++i == arguments.size()) {
      return Numbered(ErrorNumber::kEmptyFlag, Invalid("--{} has no value", flag->name))
          .Fix(fmt::format("write it as --{}=VALUE", flag->name));
    }
  }
  return OkStatus();
}

// Every flag is text to gflags, so that a switch too takes `--name value`. Alone it means true.
std::vector<char*> WithSwitchValues(ArrayRef<char*> arguments) {
  static char true_text[] = "true";
  std::vector<char*> complete;
  for (size_t i = 0; i < arguments.size(); ++i) {
    complete.push_back(arguments[i]);
    const Result<const Flag*> flag = FindFlag(llvm::StringRef(arguments[i]).ltrim('-'));
    const bool has_value = i + 1 < arguments.size() && arguments[i + 1][0] != '-';
    if (arguments[i][0] == '-' && flag.ok() && (*flag)->type == Flag::Type::kSwitch && !has_value) {
      complete.push_back(true_text);
    }
  }
  return complete;
}

Result<CompileOptions> ParseCommandLine(ArrayRef<char*> command) {
  std::vector<char*> words = WithSwitchValues(command);
  RETURN_IF_ERROR(CheckArguments(ArrayRef<char*>(words).drop_front()));

  static auto& storage = *new std::deque<std::string>;  // gflags keeps pointers into it
  for (const Flag& flag : AllFlags()) {
    std::string* value = &storage.emplace_back();
    const gflags::FlagRegisterer registered(flag.name, "", __FILE__, value,
                                            &storage.emplace_back());
  }
  int argc = static_cast<int>(words.size());
  char** argv = words.data();
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/false);

  std::vector<std::pair<std::string, std::string>> given;
  for (const Flag& flag : AllFlags()) {
    const gflags::CommandLineFlagInfo info = gflags::GetCommandLineFlagInfoOrDie(flag.name);
    if (!info.is_default) given.emplace_back(flag.name, info.current_value);
  }
  CompileOptions options;
  options.shows_progress = true;
  RETURN_IF_ERROR(SetFlags(options, given));
  return options;
}

Status Run(ArrayRef<char*> command) {
  ASSIGN_OR_RETURN(const CompileOptions options, ParseCommandLine(command));
  std::string summary;
  RETURN_IF_ERROR(Compile(options, &summary));
  fmt::print("{}", summary);
  return OkStatus();
}

// "E10001: cause", which scripts look for.
std::string NumberedLine(const Status& status) {
  const bool is_internal = status.code() == Code::kInternal ||
                           status.code() == Code::kOutOfMemory || status.code() == Code::kPlugin;
  const std::optional<ErrorNumber> own = NumberOf(status);
  const auto number = own.value_or(is_internal ? ErrorNumber::kInternal : ErrorNumber::kBadInput);
  const std::string_view place = own ? "" : status.place();
  return fmt::format("E{}: {}{}{}", static_cast<int>(number), place, place.empty() ? "" : ": ",
                     status.cause().substr(0, status.cause().find('\n')));
}

int Main(ArrayRef<char*> command) {
  if (HasArgument(command, "--help") || HasArgument(command, "-help") ||
      HasArgument(command, "-h")) {
    fmt::print("{}", HelpText());
    return 0;
  }
  if (HasArgument(command, "--version")) {
    fmt::print("atc (OpenATC) {}\n", OPENATC_VERSION);
    return 0;
  }
  fmt::print("ATC start working now, please wait for a moment.\n");
  std::fflush(stdout);
  if (const Status status = CatchingExceptions([&] { return Run(command); }); !status.ok()) {
    PrintError(status);
    fmt::print("ATC run failed, see the error on standard error. atc --help lists the flags.\n");
    fmt::print("{}\n", Printable(NumberedLine(status)));
    return 1;
  }
  fmt::print("ATC run success, welcome to the next use.\n");
  return 0;
}

}  // namespace
}  // namespace openatc

int main(int argc, char** argv) try {
  // On a large graph, merging these small free blocks later, out of the cache, costs more.
  mallopt(M_MXFAST, 0);
  openatc::ReportCrashes();
  (void)std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error
  return openatc::Main({argv, argv + argc});
} catch (const std::bad_alloc&) {
  openatc::PrintOutOfMemory();
  return 1;
} catch (const std::system_error&) {
  return 1;  // standard output cannot be written
}
