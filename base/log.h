// Messages for the user that do not stop the work, and the verbose log of registrations, kernel
// choices and executions.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace openatc {

enum class Severity : uint8_t { kVerbose, kNote, kWarning, kBug };

// Writes "note: TEXT" or "warning: TEXT" to the log, or gives TEXT to this thread's MessageCapture.
void Note(std::string_view text);
void Warn(std::string_view text);

// 0 is off. It begins as OPENATC_VERBOSE or ITEX_VERBOSE says.
int Verbosity();
void SetVerbosity(int level);
inline bool IsVerbose() { return Verbosity() > 0; }
// Writes "openatc: TEXT" whatever the level, so that callers ask first and format nothing in vain.
void LogLine(std::string_view text);

// The log is standard error, unless a program sets another writer before it starts any thread.
using LogWriter = void (*)(Severity, std::string_view line);
void SetLogWriter(LogWriter writer);

// While it lives, receives this thread's notes and warnings.
class MessageCapture {
 public:
  using Sink = std::function<void(Severity, std::string_view)>;
  explicit MessageCapture(Sink sink);
  ~MessageCapture();
  MessageCapture(const MessageCapture&) = delete;
  MessageCapture& operator=(const MessageCapture&) = delete;

 private:
  Sink sink_;
  const Sink* outer_;
};

// While it lives, and if `is_on`, the verbose log is on for this thread.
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
