// The atc command.
#include <malloc.h>

#include <csignal>
#include <cstdio>
#include <new>
#include <string>
#include <string_view>
#include <system_error>

#include "atc/cli/command_line.h"
#include "atc/cli/help.h"
#include "atc/compile.h"
#include "base/error_number.h"
#include "base/exceptions.h"
#include "base/printable.h"
#include "plugin/crash_report.h"

namespace openatc {
namespace {

Status Run(const Result<CommandLine>& line) {
  RETURN_IF_ERROR(line.status());
  CompileOptions options{.shows_progress = true};
  RETURN_IF_ERROR(SetFlags(options, line->flags));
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
  if (command.size() == 2 && std::string_view(command[1]) == "--completions") {
    fmt::print("{}", CompletionText());
    return 0;
  }
  const Result<CommandLine> line = ReadCommandLine(command);
  if (line.ok() && line->asks_for_help) {
    fmt::print("{}", HelpText());
    return 0;
  }
  if (line.ok() && line->asks_for_version) {
    fmt::print("atc (OpenATC) {}\n", OPENATC_VERSION);
    return 0;
  }
  fmt::print("ATC start working now, please wait for a moment.\n");
  std::fflush(stdout);
  if (const Status status = CatchingExceptions([&] { return Run(line); }); !status.ok()) {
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
