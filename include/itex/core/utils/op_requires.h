// In a kernel's constructor or Compute: records the failure in the context, and returns.
#pragma once

#include "itex/core/utils/errors.h"

#define OP_REQUIRES(context, condition, status)            \
  do {                                                     \
    if (!(condition)) {                                    \
      (context)->CtxFailure(__FILE__, __LINE__, (status)); \
      return;                                              \
    }                                                      \
  } while (false)

#define OP_REQUIRES_OK(context, ...)                     \
  do {                                                   \
    const ::itex::Status itex_status = (__VA_ARGS__);    \
    OP_REQUIRES(context, itex_status.ok(), itex_status); \
  } while (false)
