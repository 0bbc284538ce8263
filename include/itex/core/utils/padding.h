// How a window is padded, and how many places it then has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "itex/core/utils/op_kernel_construction.h"
#include "itex/core/utils/tensor_format.h"

namespace itex {

enum Padding { VALID = 1, SAME, EXPLICIT };

template <>
inline Status OpKernelConstruction::GetAttr(const std::string& name, Padding* result) const {
  std::string text;
  TF_RETURN_IF_ERROR(GetAttr(name, &text));
  if (text != "VALID" && text != "SAME" && text != "EXPLICIT") {
    return errors::InvalidArgument(name, " is \"", text, "\", and must be VALID, SAME or EXPLICIT");
  }
  *result = text == "VALID" ? VALID : text == "SAME" ? SAME : EXPLICIT;
  return Status::OK();
}

// For EXPLICIT, `before` and `after` are given. SAME puts an odd element after.
inline Status GetWindowedOutputSizeVerbose(int64_t size, int64_t window, int64_t stride,
                                           Padding padding, int64_t* places, int64_t* before,
                                           int64_t* after) {
  if (stride <= 0) return errors::InvalidArgument("the stride is ", stride, ", and not positive");
  if (padding != EXPLICIT) *before = *after = 0;
  if (padding == SAME) {
    *places = (size + stride - 1) / stride;
    const int64_t missing = std::max<int64_t>((*places - 1) * stride + window - size, 0);
    *before = missing / 2;
    *after = missing - *before;
  } else {
    *places = (*before + size + *after - window + stride) / stride;
  }
  if (*places >= 0) return Status::OK();
  return errors::InvalidArgument("a window of ", window, " does not fit an axis of ", size);
}

}  // namespace itex
