// opptool: the tool for operators and their packages.
#include <llvm/ADT/STLExtras.h>

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "base/suggest.h"
#include "graph/quote.h"
#include "tools/opptool/command.h"

namespace openatc::opptool {
namespace {

constexpr Command (*kCommands[])() = {
    ListCommand,
    DocCommand,
    TestCommand,
    CompareCommand,
};

bool IsHelp(const std::string& word) { return word == "--help" || word == "-h"; }

void PrintOverview() {
  fmt::print("usage: opptool COMMAND ...\n\n");
  for (const auto describe : kCommands)
    fmt::print("  {:<9}{}\n", describe().name, describe().summary);
  fmt::print("\nopptool COMMAND --help gives its flags. Examples:\n");
  for (const auto describe : kCommands) {
    fmt::print("  opptool {} {}\n", describe().name, describe().examples[0]);
  }
}

Status Run(const Command& command, const std::vector<std::string>& words) {
  if (llvm::any_of(words, IsHelp)) {
    fmt::print("{}", HelpText(command));
    return OkStatus();
  }
  const Result<Arguments> arguments = ParseArguments(command, words);
  RETURN_IF_ERROR(arguments.status().At(fmt::format("opptool {}", command.name)));
  return command.run(*arguments);
}

Status Main(const std::vector<std::string>& words) {
  if (words.empty()) return Invalid("there is no command").At("opptool").Fix("see opptool --help");
  if (words[0] == "--version") {
    fmt::print("opptool (OpenATC) {}\n", OPENATC_VERSION);
    return OkStatus();
  }
  if (IsHelp(words[0]) || words[0] == "help") {
    PrintOverview();
    return OkStatus();
  }
  std::vector<std::string> names;
  for (const auto describe : kCommands) {
    const Command command = describe();
    if (command.name == words[0]) return Run(command, {words.begin() + 1, words.end()});
    names.emplace_back(command.name);
  }
  return Invalid("there is no command {}", Quote(words[0]))
      .At("opptool")
      .Fix(Suggest(words[0], names, "commands"));
}

Status MainWithoutExceptions(const std::vector<std::string>& words) {
  Status status;
  try {
    status = Main(words);
  } catch (const std::bad_alloc&) {
    status = Error(Code::kOutOfMemory, "out of memory").Fix("use smaller inputs");
  } catch (const std::exception& exception) {
    status = Error(Code::kInternal, "{}", exception.what());
  }
  if (std::fflush(stdout) == 0 || !status.ok()) return status;
  return Error(Code::kIo, "cannot write to standard output").Fix("check where it is redirected");
}

}  // namespace
}  // namespace openatc::opptool

int main(int argc, char** argv) {
  const openatc::Status status = openatc::opptool::MainWithoutExceptions({argv + 1, argv + argc});
  if (!status.ok()) fmt::print(stderr, "{}\n", status.ToString());
  return status.ok() ? 0 : 1;
}
