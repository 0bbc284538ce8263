// What a subcommand of opptool is. Each has a file, and a row in main.cc.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "atc/compile.h"
#include "atc/python_files.h"
#include "base/status.h"

namespace openatc::opptool {

struct Flag {
  std::string_view name;
  std::string_view value;  // what the help calls its value; empty for a switch
  std::string_view help;
  bool repeats = false;
};

struct Arguments {
  bool Has(std::string_view flag) const { return flags.contains(flag); }
  std::string Get(std::string_view flag, std::string_view fallback = "") const;
  std::vector<std::string> All(std::string_view flag) const;
  // A finite number, 0 or more.
  Result<std::optional<double>> Number(std::string_view flag) const;
  Result<int> Count(std::string_view flag, int fallback) const;
  // Fails if one of these is given. `when` is such as "with a model".
  Status Refuse(const std::vector<std::string_view>& unused, std::string_view when) const;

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

Command ListCommand();
Command DocCommand();
Command TestCommand();
Command CompareCommand();

// Takes --flag=value and --flag value. A flag may have - for _.
Result<Arguments> ParseArguments(const Command& command, const std::vector<std::string>& words);
std::string HelpText(const Command& command);

inline constexpr Flag kPackageFlag = {
    "package", "PATH", "also load this library or package folder; may be repeated", true};
inline constexpr Flag kPythonFilesFlag = {"op_register_files", "FILES",
                                          "Python operators, in files separated by ;"};
inline constexpr Flag kPythonFlag = {"python", "PROGRAM", "runs Python files; by default python3"};

struct Environment {
  CompileOptions options;  // from those of the flags that atc has too
  std::unique_ptr<PythonFiles> python;
};

// Loads the packages, of which the first has precedence, and the Python files, with one more if it
// is given. Python's operators last as long as the result.
Result<Environment> LoadOperators(const Arguments& arguments, const std::string& python_file = "");

}  // namespace openatc::opptool
