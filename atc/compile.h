// From a source model to an offline model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "om/program.h"

namespace openatc {

struct CompileOptions {
  std::string model;                            // a path
  std::optional<std::string_view> model_bytes;  // used instead of the file, where set
  std::string output;                           // ".om" is appended unless it is there
  std::string input_shape;
  std::string shape_hint;
  bool strict_math = false;
  bool optimize = true;
  std::vector<std::string> disabled_passes;
  std::string dump_passes;  // a folder for the text form after each pass
};

// Sets an option as the command line's --name=value does. The error for an unknown name suggests
// one.
Status SetFlag(CompileOptions& options, std::string_view name, std::string_view value);

// Parses, optimises and writes. On failure an earlier output stays as it was.
// `summary` gets a few lines about the result.
Status Compile(const CompileOptions& options, std::string* summary = nullptr);

// All of Compile but the writing.
Result<Program> BuildProgram(const CompileOptions& options);

// The steps between parsing and writing: the passes, then each custom operator's Compile and
// Serialize.
Status RunPipeline(Program& program, const CompileOptions& options);

}  // namespace openatc
