// Sends the log through glog. Only the programs link this file: glog's settings belong to the
// application, and its thread-local buffer would take 30 KB from the stack of each of its threads.
#include <glog/logging.h>

#include <mutex>

#include "base/fork_safe_mutex.h"
#include "base/log.h"

namespace openatc {
namespace {

void WriteToGlog(Severity severity, std::string_view line) {
  using google::LogMessage;
  const std::lock_guard lock(ForkSafeMutex<LogMessage>());
  FLAGS_logtostderr = true;  // and so to no file
  FLAGS_logtostdout = false;
  // glog aborts when it is initialised twice, and a plugin may initialise it at any time.
  const bool is_ours = !google::IsGoogleLoggingInitialized();
  if (is_ours) google::InitGoogleLogging("openatc");
  const google::LogSeverity level = severity == Severity::kBug       ? google::GLOG_FATAL
                                    : severity == Severity::kWarning ? google::GLOG_WARNING
                                                                     : google::GLOG_INFO;
  LogMessage(__FILE__, LogMessage::kNoLogPrefix, level).stream() << line;
  if (is_ours) google::ShutdownGoogleLogging();
}

[[maybe_unused]] const bool kIsSet = (SetLogWriter(WriteToGlog), true);

}  // namespace
}  // namespace openatc
