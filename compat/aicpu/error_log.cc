#include "compat/aicpu/error_log.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "aicpu/log.h"

namespace aicpu {
namespace {

thread_local ErrorLog* current_log = nullptr;

bool IsShown(KernelLogLevel level) {
  static const int lowest = [] {
    const char* given = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
    const bool is_level = given != nullptr && *given >= '0' && *given <= '4';
    return is_level ? *given - '0' : static_cast<int>(KernelLogLevel::kError);
  }();
  return static_cast<int>(level) >= lowest;
}

void Write(KernelLogLevel level, const char* line) {
  constexpr const char* kNames[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (IsShown(level))
    std::fprintf(stderr, "[%s] AICPU: %s\n", kNames[static_cast<int>(level)], line);
}

}  // namespace

ErrorLog::Scope::Scope(ErrorLog& log) : outer_(std::exchange(current_log, &log)) {}
ErrorLog::Scope::~Scope() { current_log = outer_; }

void ErrorLog::Add(std::string line) {
  constexpr size_t kEnough = 16;
  const std::lock_guard lock(mutex_);
  if (lines_.size() < kEnough) lines_.push_back(std::move(line));
}

std::vector<std::string> ErrorLog::Take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(lines_, {});
}

void ErrorLog::Print() {
  for (const std::string& line : Take()) Write(KernelLogLevel::kError, line.c_str());
}

void KernelLog(KernelLogLevel level, const char* format, ...) {
  const bool is_kept = level == KernelLogLevel::kError && current_log != nullptr;
  if (format == nullptr || (!is_kept && !IsShown(level))) return;
  char line[1024] = "";
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line, sizeof(line), format, arguments);
  va_end(arguments);
  if (is_kept) {
    current_log->Add(line);
  } else {
    Write(level, line);
  }
}

}  // namespace aicpu
