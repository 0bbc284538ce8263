// The options of a compile by name: one table behind SetFlag and the command line.
#pragma once

#include <string_view>

#include "atc/compile.h"
#include "base/status.h"

namespace openatc {

struct Flag {
  bool is_switch() const { return example == "true" || example == "false"; }

  const char* name;
  std::string_view example;  // a value
  const char* help;          // null for a flag that only concerns an NPU
  Status (*set)(CompileOptions& options, std::string_view value);
};

ArrayRef<Flag> AllFlags();
// Dashes in the name stand for underscores. The error suggests a similar flag.
Result<const Flag*> FindFlag(std::string_view name);

// One note for all the flags that were accepted without effect.
void NoteIgnoredFlags(const CompileOptions& options);

// An error, with the way to ONNX, for any value of --framework but 5.
Status CheckFramework(std::string_view number);

// The ge::Format of "NCHW" and the other plain layouts.
Result<int> FormatNamed(std::string_view name);

}  // namespace openatc
