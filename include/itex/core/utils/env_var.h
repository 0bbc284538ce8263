// Each gives the default if the variable is not set, or cannot be read.
#pragma once

#include <strings.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "itex/core/utils/errors.h"

namespace itex {

inline Status ReadStringFromEnvVar(const std::string& name, const std::string& by_default,
                                   std::string* result) {
  const char* text = std::getenv(name.c_str());
  *result = text == nullptr ? by_default : text;
  return Status::OK();
}

inline Status ReadBoolFromEnvVar(const std::string& name, bool by_default, bool* result) {
  *result = by_default;
  const char* text = std::getenv(name.c_str());
  if (text == nullptr) return Status::OK();
  const auto is = [text](const char* word) { return strcasecmp(text, word) == 0; };
  if (!is("0") && !is("1") && !is("false") && !is("true")) {
    return errors::InvalidArgument(name, " is \"", text, "\"; set it to 0, 1, false or true");
  }
  *result = is("1") || is("true");
  return Status::OK();
}

inline Status ReadInt64FromEnvVar(const std::string& name, int64_t by_default, int64_t* result) {
  *result = by_default;
  const char* text = std::getenv(name.c_str());
  if (text == nullptr) return Status::OK();
  char* end = nullptr;
  errno = 0;
  const int64_t value = std::strtoll(text, &end, 10);
  if (errno != 0 || end == text || *end != '\0') {
    return errors::InvalidArgument(name, " is \"", text, "\"; set it to a whole number");
  }
  *result = value;
  return Status::OK();
}

}  // namespace itex
