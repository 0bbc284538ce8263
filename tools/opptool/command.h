// The subcommands of opptool. Each has a file, and a row in main.cc.
#pragma once

#include <memory>
#include <string>

#include "atc/compile.h"
#include "atc/operators/python_files.h"
#include "base/status.h"
#include "tools/cli/command_line.h"

namespace openatc::opptool {

using cli::Arguments;
using cli::Command;
using cli::Flag;

Command NewCommand();
Command ListCommand();
Command DocCommand();
Command TestCommand();
Command CompareCommand();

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
