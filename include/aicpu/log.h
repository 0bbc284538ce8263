// Logs and checks for AI CPU kernels, with printf's formats. What a failing kernel logs as an error
// goes into the node's error. All else goes to standard error, from ASCEND_GLOBAL_LOG_LEVEL up.
#pragma once

#include "cpu_types.h"
#include "status.h"

namespace aicpu {

// Numbered as that variable is, whose default is 3.
enum class KernelLogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

OPENATC_PLUGIN_API void KernelLog(KernelLogLevel level, const char* format, ...);

}  // namespace aicpu

#define KERNEL_LOG_DEBUG(...) ::aicpu::KernelLog(::aicpu::KernelLogLevel::kDebug, __VA_ARGS__)
#define KERNEL_LOG_INFO(...) ::aicpu::KernelLog(::aicpu::KernelLogLevel::kInfo, __VA_ARGS__)
#define KERNEL_LOG_EVENT(...) ::aicpu::KernelLog(::aicpu::KernelLogLevel::kInfo, __VA_ARGS__)
#define KERNEL_LOG_WARN(...) ::aicpu::KernelLog(::aicpu::KernelLogLevel::kWarning, __VA_ARGS__)
#define KERNEL_LOG_ERROR(...) ::aicpu::KernelLog(::aicpu::KernelLogLevel::kError, __VA_ARGS__)

// Blocks, since kernels write these with and without a semicolon.
#define KERNEL_CHECK_FALSE(condition, status, ...) \
  {                                                \
    if (!(condition)) {                            \
      KERNEL_LOG_ERROR(__VA_ARGS__);               \
      return status;                               \
    }                                              \
  }
#define KERNEL_CHECK_NULLPTR(pointer, status, ...) \
  KERNEL_CHECK_FALSE((pointer) != nullptr, status, __VA_ARGS__)
#define KERNEL_HANDLE_ERROR(expression, ...)                                           \
  {                                                                                    \
    const uint32_t openatc_kernel_status = (expression);                               \
    KERNEL_CHECK_FALSE(openatc_kernel_status == 0, openatc_kernel_status, __VA_ARGS__) \
  }
