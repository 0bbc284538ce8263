#include "tools/cli/command_line.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "base/command_files.h"
#include "base/exceptions.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "plugin/crash_report.h"

namespace openatc::cli {
namespace {

Result<const Flag*> FindFlag(const Command& command, std::string spelled) {
  std::replace(spelled.begin() + std::min<size_t>(2, spelled.size()), spelled.end(), '-', '_');
  std::vector<std::string> known;
  for (const Flag& flag : command.flags) {
    if (known.emplace_back(fmt::format("--{}", flag.name)) == spelled) return &flag;
  }
  return Invalid("there is no flag {}", spelled).Fix(Suggest(spelled, known, "flags"));
}

Result<Arguments> ParseArguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      arguments.words.insert(arguments.words.end(), word + 1, words.end());
      break;
    }
    if (!word->starts_with('-')) {
      arguments.words.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    ASSIGN_OR_RETURN(const Flag* flag, FindFlag(command, word->substr(0, equals)));
    std::string value = equals == std::string::npos ? "" : word->substr(equals + 1);
    const bool has_next = word + 1 != words.end() && !word[1].starts_with("--");
    if (equals == std::string::npos && !flag->value.empty() && has_next) value = *++word;
    if (value.empty() != flag->value.empty()) {
      return Invalid("--{} {} value", flag->name, value.empty() ? "has no" : "takes no")
          .Fix(fmt::format("write --{}{}{}", flag->name, value.empty() ? "=" : "", flag->value));
    }
    if (arguments.Has(flag->name) && !flag->repeats) {
      return Invalid("--{} is given twice", flag->name).Fix("keep one");
    }
    arguments.flags[std::string(flag->name)].push_back(value);
  }
  return arguments;
}

std::string HelpText(std::string_view program, const Command& command) {
  std::string text;
  for (const std::string_view usage : command.usages) {
    text +=
        fmt::format("{:<6} {} {} {}\n", text.empty() ? "usage:" : "", program, command.name, usage);
  }
  text += fmt::format("\n{}\n{}\n", command.summary, command.details);
  for (const Flag& flag : command.flags) {
    const std::string spelled =
        fmt::format("--{}{}{}", flag.name, flag.value.empty() ? "" : "=", flag.value);
    text += fmt::format("  {:<27} {}\n", spelled, flag.help);
  }
  text += "\nexamples:\n";
  for (const std::string_view example : command.examples) {
    text += fmt::format("  {} {} {}\n", program, command.name, example);
  }
  return text;
}

bool IsHelp(const std::string& word) { return word == "--help" || word == "-h"; }

void PrintOverview(std::string_view program, const std::vector<Command>& commands) {
  fmt::print("usage: {} COMMAND ...\n\n", program);
  for (const Command& command : commands) fmt::print("  {:<9}{}\n", command.name, command.summary);
  fmt::print("\n{} COMMAND --help gives its flags. Examples:\n", program);
  for (const Command& command : commands) {
    fmt::print("  {} {} {}\n", program, command.name, command.examples[0]);
  }
}

Status Run(std::string_view program, const Command& command,
           const std::vector<std::string>& words) {
  if (llvm::any_of(words, IsHelp)) {
    fmt::print("{}", HelpText(program, command));
    return OkStatus();
  }
  const std::string place = fmt::format("{} {}", program, command.name);
  Result<Arguments> arguments = ParseArguments(command, words);
  RETURN_IF_ERROR(arguments.status().At(place));
  arguments->place = place;
  return command.run(*arguments);
}

Status Dispatch(std::string_view program, const std::vector<Command>& commands,
                const std::vector<std::string>& words) {
  if (words.empty()) {
    return Invalid("there is no command").At(program).Fix(fmt::format("see {} --help", program));
  }
  if (words[0] == "--version") {
    fmt::print("{} (OpenATC) {}\n", program, OPENATC_VERSION);
    return OkStatus();
  }
  if (IsHelp(words[0]) || words[0] == "help") {
    PrintOverview(program, commands);
    return OkStatus();
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == words[0]) return Run(program, command, {words.begin() + 1, words.end()});
    names.emplace_back(command.name);
  }
  return Invalid("there is no command {}", Quote(words[0]))
      .At(program)
      .Fix(Suggest(words[0], names, "commands"));
}

}  // namespace

std::string Arguments::Get(std::string_view flag, std::string_view fallback) const {
  return Has(flag) ? All(flag)[0] : std::string(fallback);
}

std::vector<std::string> Arguments::All(std::string_view flag) const {
  return Has(flag) ? flags.find(flag)->second : std::vector<std::string>();
}

Result<std::optional<double>> Arguments::Number(std::string_view flag) const {
  if (!Has(flag)) return std::optional<double>();
  double number = 0;
  if (llvm::to_float(Get(flag), number) && std::isfinite(number) && number >= 0) return number;
  return Invalid("{} is not a value for --{}", Quote(Get(flag)), flag)
      .Fix("give a number, 0 or more");
}

Result<int> Arguments::Count(std::string_view flag, int fallback, int max) const {
  if (!Has(flag)) return fallback;
  if (int count = 0; llvm::to_integer(Get(flag), count, 10) && count >= 0 && count <= max)
    return count;
  return Invalid("{} is not a value for --{}", Quote(Get(flag)), flag)
      .Fix(fmt::format("give a whole number from 0 to {}", max));
}

Status Arguments::Refuse(const std::vector<std::string_view>& unused, std::string_view when) const {
  for (const std::string_view flag : unused) {
    if (Has(flag))
      return Invalid("--{} has no meaning {}", flag, when).At(place).Fix("leave it out");
  }
  return OkStatus();
}

int Main(std::string_view program, const std::vector<Command>& commands,
         const std::vector<std::string>& words) try {
  ReportCrashes();
  const CommandFiles files;
  (void)std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error
  Status status = CatchingExceptions([&] { return Dispatch(program, commands, words); });
  if (std::fflush(stdout) != 0 && status.ok()) {
    status =
        Error(Code::kIo, "cannot write to standard output").Fix("check where it is redirected");
  }
  if (!status.ok()) PrintError(status);
  return status.ok() ? 0 : 1;
} catch (const std::bad_alloc&) {
  PrintOutOfMemory();
  return 1;
}

}  // namespace openatc::cli
