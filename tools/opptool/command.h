// What a subcommand of opptool is. Each has a file, and a row in main.cc.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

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
  Result<double> Number(std::string_view flag, double fallback) const;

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
};

Command ListCommand();
Command DocCommand();

// Takes --flag=value and --flag value. A flag may have - for _.
Result<Arguments> ParseArguments(const Command& command, const std::vector<std::string>& words);
std::string HelpText(const Command& command);

inline constexpr Flag kPackageFlag = {
    "package", "PATH", "also load this library or package folder; may be repeated", true};
// Of several packages the first has precedence.
Status LoadOperators(const Arguments& arguments);

}  // namespace openatc::opptool
