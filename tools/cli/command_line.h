// The command line of a program with subcommands, such as omtool and opptool. The commands are
// tables, so that only one file has to compile CLI11.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc::cli {

struct Flag {
  std::string_view name;
  // What the help calls its value; empty for a switch. A shell completes DIR as a folder, and
  // PATH, PROGRAM and whatever has FILE in it as a file.
  std::string_view value;
  std::string_view help;
  bool repeats = false;
  std::string_view choices;  // for a shell to offer, with spaces between
};

struct Arguments {
  bool Has(std::string_view flag) const { return flags.contains(flag); }
  std::string Get(std::string_view flag, std::string_view fallback = "") const;
  std::vector<std::string> All(std::string_view flag) const;
  // A finite number, 0 or more.
  Result<std::optional<double>> Number(std::string_view flag) const;
  Result<int> Count(std::string_view flag, int fallback, int max = UINT16_MAX) const;
  // Fails if one of these is given. `when` is such as "with a model".
  Status Refuse(const std::vector<std::string_view>& unused, std::string_view when) const;

  std::string place;               // the program and the subcommand
  std::vector<std::string> words;  // all that is no flag
  std::map<std::string, std::vector<std::string>, std::less<>> flags;
};

struct Command {
  std::string_view name;
  std::vector<std::string_view> usages;  // what follows the name
  std::string_view summary;              // one line
  std::vector<Flag> flags;
  std::vector<std::string_view> examples;  // what follows the name
  Status (*run)(const Arguments&);
  std::string_view details;  // more lines for its own help
};

// Runs the subcommand that `words` start with, or prints help, and gives the exit status. Takes
// --flag=value and --flag value. A flag may have - for _. `--completions [COMMAND]` prints what
// cmake/package/completion.bash reads.
int Main(const std::string& program, const std::vector<Command>& commands,
         const std::vector<std::string>& words);

}  // namespace openatc::cli
