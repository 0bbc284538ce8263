// The load options of programs whose own interface has no place for them.
#pragma once

#include <cstdlib>
#include <string_view>

#include "openatc/model.h"

namespace openatc {

inline LoadOptions LoadOptionsFromEnvironment() {
  const char* trust = secure_getenv("OPENATC_TRUST_EMBEDDED_CODE");
  LoadOptions options;
  options.trust_embedded_code = trust != nullptr && std::string_view(trust) == "1";
  return options;
}

}  // namespace openatc
