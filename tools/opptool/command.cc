#include "tools/opptool/command.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>

#include "base/suggest.h"
#include "graph/quote.h"
#include "register/packages.h"

namespace openatc::opptool {
namespace {

Result<const Flag*> FindFlag(const Command& command, std::string spelled) {
  std::replace(spelled.begin() + std::min<size_t>(2, spelled.size()), spelled.end(), '-', '_');
  std::vector<std::string> known;
  for (const Flag& flag : command.flags) {
    if (known.emplace_back(fmt::format("--{}", flag.name)) == spelled) return &flag;
  }
  return Invalid("there is no flag {}", spelled).Fix(Suggest(spelled, known, "flags"));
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

Result<int> Arguments::Count(std::string_view flag, int fallback) const {
  if (!Has(flag)) return fallback;
  if (uint16_t count = 0; llvm::to_integer(Get(flag), count, 10)) return count;
  return Invalid("{} is not a value for --{}", Quote(Get(flag)), flag)
      .Fix("give a whole number from 0 to 65535");
}

Status Arguments::Refuse(const std::vector<std::string_view>& unused, std::string_view when) const {
  for (const std::string_view flag : unused) {
    if (Has(flag))
      return Invalid("--{} has no meaning {}", flag, when).At("opptool").Fix("leave it out");
  }
  return OkStatus();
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

std::string HelpText(const Command& command) {
  std::string text;
  for (const std::string_view usage : command.usages) {
    text += fmt::format("{:<6} opptool {} {}\n", text.empty() ? "usage:" : "", command.name, usage);
  }
  text += fmt::format("\n{}\n{}\n", command.summary, command.details);
  for (const Flag& flag : command.flags) {
    const std::string spelled =
        fmt::format("--{}{}{}", flag.name, flag.value.empty() ? "" : "=", flag.value);
    text += fmt::format("  {:<27} {}\n", spelled, flag.help);
  }
  text += "\nexamples:\n";
  for (const std::string_view example : command.examples) {
    text += fmt::format("  opptool {} {}\n", command.name, example);
  }
  return text;
}

Result<Environment> LoadOperators(const Arguments& arguments, const std::string& python_file) {
  const std::vector<std::string> paths = arguments.All(kPackageFlag.name);
  for (const std::string& path : llvm::reverse(paths)) RETURN_IF_ERROR(LoadPackageAt(path));
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile));

  std::vector<std::pair<std::string, std::string>> flags;
  for (const char* flag :
       {"model", "weight", "config", "input_shape", "op_register_files", "python"}) {
    if (arguments.Has(flag)) flags.emplace_back(flag, arguments.Get(flag));
  }
  Environment environment;
  const CompileOptions& options = environment.options;
  RETURN_IF_ERROR(SetFlags(environment.options, flags));
  std::string files = options.op_register_files;
  if (!python_file.empty()) files += (files.empty() ? "" : ";") + python_file;
  ASSIGN_OR_RETURN(environment.python,
                   PythonFiles::Load({files, options.python, options.working_dir}));
  return environment;
}

}  // namespace openatc::opptool
