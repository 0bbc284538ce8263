// All that defines an operator, and the entry point of a package.
#pragma once

#include <exception>
#include <initializer_list>
#include <string>

#include "itex/core/ops/shape_inference_fns.h"
#include "itex/core/utils/logging.h"
#include "itex/core/utils/status.h"

namespace itex {

// One that fails gets a warning, and does not stop the others.
inline bool CallRegistrations(std::initializer_list<void (*)()> functions) {
  for (const auto function : functions) {
    try {
      function();
    } catch (const std::exception& exception) {
      openatc_warn(exception.what());
    }
  }
  return true;
}

}  // namespace itex

// Calls these functions as the library loads: ITEX_REGISTER_OPS(Register_AOp, Register_BOp);
#define ITEX_REGISTER_OPS(...) OPENATC_REGISTRAR(bool) = ::itex::CallRegistrations({__VA_ARGS__})
