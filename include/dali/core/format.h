#pragma once

#include <initializer_list>
#include <sstream>
#include <string>

#include "dali/openatc/generation.h"

namespace OPENATC_DALI_NAMESPACE {

// Its arguments, printed one after another.
template <typename... Parts>
std::string make_string(const Parts&... parts) {
  std::ostringstream text;
  (void)std::initializer_list<int>{(text << parts, 0)...};
  return text.str();
}

}  // namespace OPENATC_DALI_NAMESPACE
