#include "tools/cli/command_line.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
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

// CLI11 would take the next word for the value of "--output=", as an unset variable leaves it.
Status CheckNoValueIsEmpty(const std::vector<std::string>& words) {
  for (const llvm::StringRef word : words) {
    const auto [flag, value] = word.split('=');
    if (!flag.startswith("--") || flag == word || !value.empty()) continue;
    return Invalid("{} has no value", flag.str()).Fix("give it one, or leave it out");
  }
  return OkStatus();
}

// With the command's own forms, and one spelling of each flag.
class HelpLayout final : public CLI::Formatter {
 public:
  explicit HelpLayout(std::string usage) : usage_(std::move(usage)) {}

 private:
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return usage_;
  }
  std::string make_option_name(const CLI::Option* option, bool /*is_positional*/) const override {
    return option->get_name();
  }

  std::string usage_;
};

void AddCommand(CLI::App& program, const Command& command) {
  CLI::App& app = *program.add_subcommand(std::string(command.name), std::string(command.summary));
  const auto lines = [&](const std::vector<std::string_view>& rests) {
    std::string text;
    for (const std::string_view rest : rests) {
      text += fmt::format("  {} {} {}\n", program.get_name(), command.name, rest);
    }
    return text;
  };
  app.formatter(std::make_shared<HelpLayout>(
      fmt::format("\nusage:\n{}{}", lines(command.usages), command.details)));
  app.footer("examples:\n" + lines(command.examples));
  program.footer(program.get_footer() + lines({command.examples[0]}));
  for (const Flag& flag : command.flags) {
    std::string names = fmt::format("--{}", flag.name);
    if (llvm::is_contained(names, '_')) {
      names += "," + names;
      std::replace(names.begin() + std::ssize(names) / 2, names.end(), '_', '-');
    }
    const std::string help(flag.help);
    if (flag.value.empty()) {
      app.add_flag(names, help)->disable_flag_override();
    } else {
      app.add_option(names, CLI::callback_t(), help)
          ->type_name(std::string(flag.value))
          ->take_all();
    }
  }
}

// What CLI11 has left over is the command's words, or a flag that it lacks.
Result<Arguments> Collect(const CLI::App& app, const Command& command) {
  Arguments arguments{.words = app.remaining()};
  std::vector<std::string> known;
  for (const Flag& flag : command.flags) {
    const CLI::Option& option = *app.get_option(known.emplace_back(fmt::format("--{}", flag.name)));
    if (option.empty()) continue;
    if (option.count() > 1 && !flag.repeats) {
      return Invalid("--{} is given twice", flag.name).Fix("keep one");
    }
    for (const std::string& value : option.results()) {
      if (!value.empty() && !value.starts_with("--")) continue;
      return Invalid("--{} has no value", flag.name)
          .Fix(fmt::format("write --{}={}", flag.name, flag.value));
    }
    arguments.flags[std::string(flag.name)] = option.results();
  }
  for (const std::string& word : arguments.words) {
    if (!word.starts_with('-')) continue;
    const std::string flag = word.substr(0, word.find('='));
    return Invalid("there is no flag {}", flag).Fix(Suggest(flag, known, "flags"));
  }
  return arguments;
}

std::string_view KindOf(const Flag& flag) {
  if (flag.value.empty()) return "switch";
  if (flag.value == "DIR") return "folder";
  const bool is_path = flag.value == "PATH" || flag.value == "PROGRAM";
  return is_path || llvm::StringRef(flag.value).contains("FILE") ? "file" : "value";
}

// Of the command of this name or, without one, of the program itself.
void PrintCompletions(const std::vector<Command>& commands, std::string_view name) {
  if (name.empty()) fmt::print("--help switch\n--version switch\n");
  for (const Command& command : commands) {
    if (name.empty()) fmt::print("{} command\n", command.name);
    if (command.name != name) continue;
    fmt::print("--help switch\n");
    for (const Flag& flag : command.flags) {
      fmt::print("--{} {} {}\n", flag.name, KindOf(flag), flag.choices);
    }
  }
}

Status Dispatch(const std::string& name, const std::vector<Command>& commands,
                const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == "--completions") {
    PrintCompletions(commands, words.size() > 1 ? words[1] : "");
    return OkStatus();
  }
  CLI::App program("", name);
  program.allow_extras()->require_subcommand(0, 1);
  program.set_version_flag("--version", fmt::format("{} (OpenATC) {}", name, OPENATC_VERSION));
  program.footer(fmt::format("{} COMMAND --help gives its flags. Examples:\n", name));
  std::vector<std::string> names;
  for (const Command& command : commands) {
    AddCommand(program, command);
    names.emplace_back(command.name);
  }
  // A subcommand would hand what follows "--" back to the program.
  const auto end_of_flags = llvm::find(words, "--");
  std::vector<std::string> reversed(std::make_reverse_iterator(end_of_flags), words.rend());
  RETURN_IF_ERROR(CheckNoValueIsEmpty(reversed).At(name));
  try {
    // The last flag then has a value to take, if only to be refused.
    reversed.insert(reversed.begin(), "--");
    program.parse(reversed);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return OkStatus();
  } catch (const CLI::ParseError& error) {
    return Invalid("{}", error.what()).At(name).Fix(fmt::format("see {} COMMAND --help", name));
  }
  const auto command = llvm::find_if(
      commands, [&](const Command& one) { return !words.empty() && one.name == words[0]; });
  if (command == commands.end()) {
    const std::string given = words.empty() ? "" : words[0];
    return Invalid("there is no command{}", words.empty() ? "" : " " + Quote(given))
        .At(name)
        .Fix(Suggest(given, names, "commands"));
  }
  const std::string place = fmt::format("{} {}", name, command->name);
  Result<Arguments> arguments = Collect(*program.get_subcommand(words[0]), *command);
  RETURN_IF_ERROR(arguments.status().At(place));
  arguments->place = place;
  if (end_of_flags != words.end()) {
    arguments->words.insert(arguments->words.end(), end_of_flags + 1, words.end());
  }
  return command->run(*arguments);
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

int Main(const std::string& program, const std::vector<Command>& commands,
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
