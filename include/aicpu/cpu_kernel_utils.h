// Parallel loops for AI CPU kernels, on the model's threads.
#pragma once

#include "cpu_context.h"

namespace aicpu {

class OPENATC_PLUGIN_API CpuKernelUtils {
 public:
  // Covers [0, total) with calls of `work(begin, end)`, where each `begin` is a multiple of
  // `per_unit`. 0 for success. If `work` throws, the node fails.
  static uint32_t ParallelFor(const CpuKernelContext& ctx, int64_t total, int64_t per_unit,
                              const std::function<void(int64_t, int64_t)>& work);
  static uint32_t GetCPUNum(const CpuKernelContext& ctx);

  static std::shared_ptr<Tensor> CreateTensor() { return std::make_shared<Tensor>(); }
  static std::shared_ptr<TensorShape> CreateTensorShape() {
    return std::make_shared<TensorShape>();
  }
  static std::shared_ptr<AttrValue> CreateAttrValue() { return std::make_shared<AttrValue>(); }
};

}  // namespace aicpu
