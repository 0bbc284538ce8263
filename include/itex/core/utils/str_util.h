#pragma once

#include <string>

#include "itex/core/utils/errors.h"

namespace itex {
namespace str_util {

template <typename Items>
std::string Join(const Items& items, const char* separator) {
  std::string text;
  const char* before = "";
  for (const auto& item : items) {
    text += strings::StrCat(before, item);
    before = separator;
  }
  return text;
}

}  // namespace str_util
}  // namespace itex
