// Errors for bad input, as values: a cause, a remedy, and places gained on the way up.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace openatc {

enum class Code : uint8_t {
  kOk,
  kParamInvalid,  // a bad model, flag or input
  kUnsupported,   // valid, but not something that we do
  kNotFound,
  kCorruptFile,
  kIo,
  kPlugin,  // a plugin failed, threw or broke its contract
  kOutOfMemory,
  kCancelled,
  kInternal,
};

// The name that reports show, such as "PARAM_INVALID".
std::string_view CodeName(Code code);

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string cause);

  bool ok() const { return rep_ == nullptr; }
  Code code() const;
  std::string_view place() const;
  std::string_view cause() const;
  std::string_view fix() const;

  // Puts an enclosing place, such as a file or a node, before the present one. Keeps success.
  Status At(std::string_view place) const;
  // Sets the remedy, unless a more specific one is there already. Keeps success.
  Status Fix(std::string_view remedy) const;

  // "error: PLACE [CODE]\n  cause: CAUSE\n  fix:   REMEDY", without a final newline.
  std::string ToString() const;

 private:
  struct Rep;
  // Out of line, so that the many error paths stay small.
  struct Release {
    void operator()(const Rep* rep) const;
  };
  static const Rep* Copy(const Status& other);
  std::unique_ptr<const Rep, Release> rep_;

 public:
  Status(const Status& other) : rep_(other.ok() ? nullptr : Copy(other)) {}
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status(Status&&) noexcept = default;
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;
};

inline Status OkStatus() { return {}; }

[[gnu::cold]] Status FormatError(Code code, fmt::string_view format, fmt::format_args args);

template <typename... Args>
Status Error(Code code, fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(code, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status Invalid(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kParamInvalid, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status Unsupported(fmt::format_string<const Args&...> format, const Args&... args) {
  return FormatError(Code::kUnsupported, format, fmt::make_format_args(args...));
}

// Ends the process through the log. For our own bugs only, never for bad input.
[[noreturn, gnu::cold]] void CheckFailed(const char* condition, const char* file, int line);

#define CHECK_THAT(...) \
  ((__VA_ARGS__) ? void() : ::openatc::CheckFailed(#__VA_ARGS__, __FILE__, __LINE__))

// A value, or the reason that there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status status) : status_(std::move(status)) { CHECK_THAT(!status_.ok()); }
  template <typename U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::decay_t<U>, Status> &&
             !std::is_same_v<std::decay_t<U>, Result>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

#define OPENATC_PASTE_EXPANDED(a, b) a##b
#define OPENATC_PASTE(a, b) OPENATC_PASTE_EXPANDED(a, b)

#define RETURN_IF_ERROR(...)                                                     \
  do {                                                                           \
    if (::openatc::Status failure_ = (__VA_ARGS__); !failure_.ok()) [[unlikely]] \
      return failure_;                                                           \
  } while (false)

#define OPENATC_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!(result).ok()) return (result).status();       \
  target = *std::move(result)

#define ASSIGN_OR_RETURN(target, ...) \
  OPENATC_ASSIGN_OR_RETURN(OPENATC_PASTE(result_, __LINE__), target, __VA_ARGS__)

// Base of the fmt formatter of a type with a ToString() method.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <typename T>
  auto format(const T& value, fmt::format_context& context) const {
    return Write(value.ToString(), context);
  }
  // Out of line, since it needs fmt/format.h, which is slow to compile.
  static fmt::format_context::iterator Write(std::string_view text, fmt::format_context& context);
};

}  // namespace openatc
