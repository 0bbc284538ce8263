// The verbose log: registrations, kernel choices and executions, on standard error.
#pragma once

#include <string_view>

namespace openatc {

// 0 is off. It begins as OPENATC_VERBOSE or ITEX_VERBOSE says.
int Verbosity();
void SetVerbosity(int level);
inline bool IsVerbose() { return Verbosity() > 0; }

// Writes the line whatever the level, so that callers ask first and format nothing in vain.
void LogLine(std::string_view text);

// While it lives, and if `is_on`, the log is on for this thread.
class VerboseScope {
 public:
  explicit VerboseScope(bool is_on);
  ~VerboseScope();
  VerboseScope(const VerboseScope&) = delete;
  VerboseScope& operator=(const VerboseScope&) = delete;

 private:
  bool was_on_;
};

}  // namespace openatc
