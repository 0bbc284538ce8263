// The options of a compile by name: one table behind SetFlag and the command line.
#pragma once

#include <string_view>

#include "atc/compile.h"
#include "base/status.h"

namespace openatc {

struct Flag {
  // A config file gives paths relative to itself. A program is a path only if it has a slash.
  enum class Kind : uint8_t { kText, kPath, kPaths, kProgram };

  bool is_switch() const { return example == "true" || example == "false"; }

  const char* name;
  std::string_view example;  // a value
  const char* help;          // null for a flag that only concerns an NPU
  Status (*set)(CompileOptions& options, std::string_view value);
  Kind kind = Kind::kText;
};

struct FlagGroup {
  const char* title;
  ArrayRef<Flag> flags;
};

ArrayRef<FlagGroup> FlagGroups();
ArrayRef<Flag> AllFlags();
// Dashes in the name stand for underscores. The error suggests a similar flag.
Result<const Flag*> FindFlag(std::string_view name);

// One note for all the flags that were accepted without effect.
void NoteIgnoredFlags(const CompileOptions& options);

// The error for another framework than Caffe and ONNX gives the way to ONNX.
Result<Framework> FrameworkNumbered(std::string_view number);

// The ge::Format of "NCHW" and the other plain layouts.
Result<int> FormatNamed(std::string_view name);

}  // namespace openatc
