// One call of Compute, and what is behind its CpuKernelContext.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "aicpu/cpu_kernel.h"
#include "aicpu/cpu_kernel_utils.h"
#include "compat/aicpu/error_log.h"
#include "openatc/kernel.h"

// The rest of this namespace is exported.
#pragma GCC visibility push(hidden)
namespace aicpu {

// It is kept from run to run, so it must not move.
class Invocation final : public CpuKernelContext {
 public:
  explicit Invocation(const openatc::OpContext& context);

  void SetBlock(int64_t id, int64_t count);
  // Computes with a new kernel and hands over its outputs. A failure is reported to the context.
  void Run(const openatc::OpContext& context, const KERNEL_CREATOR_FUN& create);

 private:
  friend class CpuKernelContext;
  friend class CpuKernelUtils;

  struct OutputSlot {
    Tensor tensor;
    bool is_open = false;
    // The memory that the kernel was given.
    void* buffer = nullptr;
    int64_t capacity = 0;
  };

  void ShowOutput(size_t index);
  void* Grow(size_t index);
  void HandOver(size_t index);

  openatc::OpContext context_;
  std::deque<Tensor> inputs_;
  std::deque<OutputSlot> outputs_;
  std::map<std::string, AttrValue, std::less<>> attrs_;
  std::mutex growth_mutex_;
  ErrorLog errors_;
};

}  // namespace aicpu
#pragma GCC visibility pop
