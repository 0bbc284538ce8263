// The base class of AI CPU kernels, and their registration.
#pragma once

#include "cpu_context.h"

namespace aicpu {

// Each Compute gets a new object.
class CpuKernel {
 public:
  // 0 for success.
  virtual uint32_t Compute(CpuKernelContext& ctx) = 0;
  virtual ~CpuKernel() = default;
};

using KERNEL_CREATOR_FUN = std::function<std::shared_ptr<CpuKernel>()>;

OPENATC_PLUGIN_API bool RegistCpuKernel(const char* type, const KERNEL_CREATOR_FUN& create);
inline bool RegistCpuKernel(const std::string& type, const KERNEL_CREATOR_FUN& create) {
  return RegistCpuKernel(type.c_str(), create);
}

}  // namespace aicpu

#define REGISTER_CPU_KERNEL(type, ...)                \
  OPENATC_REGISTRAR(bool) = ::aicpu::RegistCpuKernel( \
      type,                                           \
      []() -> std::shared_ptr<::aicpu::CpuKernel> { return std::make_shared<__VA_ARGS__>(); })
