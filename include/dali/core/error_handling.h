// An operator fails by throwing. The text becomes the error of the compile or the run.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

#include "dali/core/common.h"
#include "dali/core/format.h"
#include "openatc/kernel_c.h"

namespace OPENATC_DALI_NAMESPACE {

class DALIException : public std::runtime_error {
 public:
  explicit DALIException(const std::string& message) : std::runtime_error(message) {}
};

namespace detail {

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw DALIException(make_string(parts...));
}

inline std::string Place(const char* file, int line) {
  const char* slash = std::strrchr(file, '/');
  return make_string(slash == nullptr ? file : slash + 1, ":", line, ": ");
}

[[noreturn]] inline void FailCheck(const std::string& place, const char* condition,
                                   const std::string& message) {
  Fail(place, message, message.empty() ? "" : "; ", "expected ", condition);
}

// A template, so that only its callers need CUDA's headers.
template <typename Error>
void CheckCuda(Error error, const char* file, int line) {
  if (error != Error()) Fail(Place(file, line), "CUDA error: ", cudaGetErrorString(error));
}

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE

#define DALI_FAIL(message) ::dali::detail::Fail(::dali::detail::Place(__FILE__, __LINE__), message)

#define DALI_WARN(...) \
  openatc_warn(::dali::make_string(::dali::detail::Place(__FILE__, __LINE__), __VA_ARGS__).c_str())

// Takes a condition and, optionally, a message that is only built if it does not hold.
#define DALI_ENFORCE(...) OPENATC_DALI_ENFORCE(__VA_ARGS__, "", "")
#define OPENATC_DALI_ENFORCE(condition, message, ...)                                            \
  do {                                                                                           \
    if (!(condition)) {                                                                          \
      ::dali::detail::FailCheck(::dali::detail::Place(__FILE__, __LINE__), #condition, message); \
    }                                                                                            \
  } while (false)

#define CUDA_CALL(...) ::dali::detail::CheckCuda((__VA_ARGS__), __FILE__, __LINE__)
