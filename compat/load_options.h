// The load options of programs whose own interface has no place for them.
#pragma once

#include <cstdlib>
#include <string_view>

#include "openatc/model.h"

namespace openatc {

inline LoadOptions LoadOptionsFromEnvironment() {
  const auto is_on = [](const char* variable) {
    const char* value = secure_getenv(variable);
    return value != nullptr && std::string_view(value) == "1";
  };
  LoadOptions options;
  options.trust_embedded_code = is_on("OPENATC_TRUST_EMBEDDED_CODE");
  options.copy = is_on("OPENATC_COPY_MODELS");
  return options;
}

}  // namespace openatc
