// What a TF_Status stands for.
#pragma once

#include <string>

#include "tensorflow/c/tf_status.h"

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
};

namespace itex {

// The body of a C function: it sets the status, and an exception becomes the failure.
template <typename Body>
void Report(TF_Status* status, const Body& body) noexcept {
  try {
    body();
    TF_SetStatus(status, TF_OK, "");
  } catch (const std::exception& exception) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, exception.what());
  }
}

}  // namespace itex
