// The context of Execute. Tensors are row-major, in the model's own axis order and types.
#pragma once

#include <cstddef>
#include <cstdint>

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert {

class OPENATC_PLUGIN_API EagerOpExecutionContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  // The output's memory, or null if the shape or type contradicts the operator's rules.
  // `tensor_size` may ask for more bytes than the shape needs. An output that the rules left open
  // may be made smaller afterwards, through the tensor's shape.
  Tensor* MallocOutputTensor(size_t index, const StorageShape& shape, const StorageFormat& format,
                             ge::DataType type, size_t tensor_size = 0);
  // From here on the two tensors share one copy of the input, which may be changed in place.
  Tensor* MakeOutputRefInput(size_t output_index, size_t input_index);
  // Scratch memory until Execute returns, aligned to 64 bytes. Null on failure.
  void* MallocWorkSpace(size_t size);
  // The stream to pass to aclrtLaunchKernel.
  void* GetStream() const;

  // Calls `job(begin, end)` on ranges that cover [0, count), on the runtime's threads. `cost` is
  // roughly the operations for one item: little work stays on the caller. Fails if a job throws.
  template <typename Job>
  ge::graphStatus ParallelFor(int64_t count, int64_t cost, Job job) {
    return RunRanges(count, cost, &job, [](void* state, int64_t begin, int64_t end) {
      (*static_cast<Job*>(state))(begin, end);
    });
  }
  int32_t GetThreadNum() const;

 private:
  ge::graphStatus RunRanges(int64_t count, int64_t cost, void* state,
                            void (*job)(void* state, int64_t begin, int64_t end));
};

}  // namespace gert
