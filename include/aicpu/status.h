// What an AI CPU kernel returns. Any value but 0 fails the node.
#pragma once

#include <cstdint>

namespace aicpu {

enum KernelStatus : uint32_t {
  KERNEL_STATUS_OK = 0,
  KERNEL_STATUS_PARAM_INVALID = 1,
  KERNEL_STATUS_INNER_ERROR = 2,
  KERNEL_STATUS_TIMEOUT = 3,
  KERNEL_STATUS_END_OF_SEQUENCE = 201
};

}  // namespace aicpu
