// Failures and the log.
#include "compat/acl/call.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <new>

#include "acl/acl.h"
#include "openatc/launch_c.h"

namespace openatc::acl {
namespace {

thread_local std::string recent_failure;
thread_local bool logs_failures = true;

bool IsLogged(aclLogLevel level) {
  const char* threshold = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  return level >= (threshold != nullptr && *threshold != '\0' ? std::atoi(threshold) : ACL_ERROR);
}

// As a part of the error of the plugin's callback that made the call, if one did.
bool ExplainToCallback(std::string_view text) {
  constexpr std::string_view kHead = "error: ";
  std::string indented;
  for (const char letter : text.substr(text.starts_with(kHead) ? kHead.size() : 0)) {
    indented += letter == '\n' ? "\n         " : std::string(1, letter);
  }
  return openatc_explain_to_callback(indented.c_str()) != 0;
}

Failure Caught() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return Refusal(ACL_ERROR_BAD_ALLOC, {"out of memory"}, "free some memory, or ask for less");
  } catch (const std::exception& exception) {
    return Refusal(ACL_ERROR_INTERNAL_ERROR, {"unexpected exception: ", exception.what()},
                   "check the call's arguments and any callback");
  } catch (...) {
    return Refusal(ACL_ERROR_INTERNAL_ERROR, {"unexpected exception"}, "check any callback");
  }
}

}  // namespace

std::string Join(std::initializer_list<Word> words) {
  std::string text;
  for (const Word& word : words) text += word.text();
  return text;
}

Failure Refusal(aclError code, std::initializer_list<Word> cause, std::string_view fix) {
  return {code, Join({"  cause: ", Join(cause), "\n  fix:   ", std::string(fix)})};
}

void RequirePointer(const void* pointer, const char* name) {
  if (pointer == nullptr) throw Refusal(ACL_ERROR_INVALID_PARAM, {name, " is null"}, "pass one");
}

void RequireIndex(size_t index, size_t count, const char* things) {
  if (index < count) return;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"index ", index, " is past the ", count, " ", things},
                "count from 0");
}

bool IsFile(const char* path) {
  std::error_code error;
  return std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error);
}

Failure CurrentFailure(const char* function) {
  Failure failure = Caught();
  if (!failure.has_place) failure.text = Join({"error: ", function, "\n", failure.text});
  failure.has_place = true;
  return failure;
}

aclError ReportFailure(const char* function) noexcept {
  try {
    const Failure failure = CurrentFailure(function);
    recent_failure = failure.text;
    if (!failure.is_routine && !ExplainToCallback(failure.text) && logs_failures &&
        IsLogged(ACL_ERROR)) {
      std::fprintf(stderr, "%s\n", failure.text.c_str());
    }
    return failure.code;
  } catch (...) {
    recent_failure.clear();
    return ACL_ERROR_BAD_ALLOC;
  }
}

extern "C" {

const char* aclGetRecentErrMsg() { return recent_failure.c_str(); }

int openatc_acl_log_failures(int is_on) { return std::exchange(logs_failures, is_on != 0) ? 1 : 0; }

void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
               const char* format, ...) {
  static constexpr const char* kLevels[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (format == nullptr || static_cast<unsigned>(level) > ACL_ERROR || !IsLogged(level)) return;
  va_list arguments;
  va_start(arguments, format);
  flockfile(stderr);
  std::fprintf(stderr, "[%s] %s:%u %s: ", kLevels[level], file != nullptr ? file : "", line,
               function != nullptr ? function : "");
  std::vfprintf(stderr, format, arguments);
  std::fputc('\n', stderr);
  funlockfile(stderr);
  va_end(arguments);
}

}  // extern "C"
}  // namespace openatc::acl
