// The boundary of every ACL call. Inside it a failure is an exception, and outside a result code.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "acl/acl_base.h"

namespace openatc::acl {

struct Failure {
  aclError code = ACL_SUCCESS;
  std::string text;  // place, cause and remedy; Call adds the place if `has_place` is false
  bool has_place = false;
  bool is_routine = false;  // programs ask in order to find out, so it is not logged
};

// A piece of a message.
class Word {
 public:
  Word(const char* text) : text_(text) {}
  Word(std::string text) : text_(std::move(text)) {}
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Word(T number) : text_(std::to_string(+number)) {}
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string Join(std::initializer_list<Word> words);
Failure Refusal(aclError code, std::initializer_list<Word> cause, std::string_view fix);

// What `pointer` points to. `name` is the argument's.
void RequirePointer(const void* pointer, const char* name);
template <typename T>
T& Required(T* pointer, const char* name) {
  RequirePointer(pointer, name);
  return *pointer;
}
void RequireIndex(size_t index, size_t count, const char* things);
bool IsFile(const char* path);

// These two are called while an exception is handled. The second keeps it for aclGetRecentErrMsg.
Failure CurrentFailure(const char* function);
aclError ReportFailure(const char* function) noexcept;

template <typename Body>
aclError Call(const char* function, Body body) noexcept {
  try {
    body();
    return ACL_SUCCESS;
  } catch (...) {
    return ReportFailure(function);
  }
}

// For a call that returns a value, and `fallback` if it fails.
template <typename T, typename Body>
T CallOr(T fallback, const char* function, Body body) noexcept {
  Call(function, [&] { fallback = body(); });
  return fallback;
}

}  // namespace openatc::acl
