// Statuses whose message is their arguments, printed one after another.
#pragma once

#include <initializer_list>
#include <sstream>
#include <string>

#include "itex/core/utils/status.h"

namespace itex {
namespace strings {

template <typename... Parts>
std::string StrCat(const Parts&... parts) {
  std::ostringstream text;
  (void)std::initializer_list<int>{(text << parts, 0)...};
  return text.str();
}

template <typename... Parts>
void StrAppend(std::string* text, const Parts&... parts) {
  *text += StrCat(parts...);
}

}  // namespace strings

namespace errors {

#define OPENATC_ITEX_ERROR(name, code)              \
  template <typename... Parts>                      \
  Status name(const Parts&... parts) {              \
    return Status(code, strings::StrCat(parts...)); \
  }
OPENATC_ITEX_ERROR(Cancelled, TF_CANCELLED)
OPENATC_ITEX_ERROR(Unknown, TF_UNKNOWN)
OPENATC_ITEX_ERROR(InvalidArgument, TF_INVALID_ARGUMENT)
OPENATC_ITEX_ERROR(NotFound, TF_NOT_FOUND)
OPENATC_ITEX_ERROR(AlreadyExists, TF_ALREADY_EXISTS)
OPENATC_ITEX_ERROR(ResourceExhausted, TF_RESOURCE_EXHAUSTED)
OPENATC_ITEX_ERROR(FailedPrecondition, TF_FAILED_PRECONDITION)
OPENATC_ITEX_ERROR(Aborted, TF_ABORTED)
OPENATC_ITEX_ERROR(OutOfRange, TF_OUT_OF_RANGE)
OPENATC_ITEX_ERROR(Unimplemented, TF_UNIMPLEMENTED)
OPENATC_ITEX_ERROR(Internal, TF_INTERNAL)
OPENATC_ITEX_ERROR(Unavailable, TF_UNAVAILABLE)
OPENATC_ITEX_ERROR(DataLoss, TF_DATA_LOSS)
#undef OPENATC_ITEX_ERROR

}  // namespace errors
}  // namespace itex

#define TF_RETURN_IF_ERROR(...)                       \
  do {                                                \
    const ::itex::Status itex_status = (__VA_ARGS__); \
    if (!itex_status.ok()) return itex_status;        \
  } while (false)
