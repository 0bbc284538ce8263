// What `context->eigen_device<Device>()` gives: the model's threads, or its queue.
#pragma once

#include <algorithm>
#include <cstdint>

#include "itex/core/utils/types.h"
#include "openatc/kernel.h"

namespace Eigen {

// The cost of one item of a loop.
struct TensorOpCost {
  TensorOpCost(double bytes_loaded, double bytes_stored, double compute_cycles)
      : operations((bytes_loaded + bytes_stored) / sizeof(float) + compute_cycles) {}
  double operations;
};

struct ThreadPoolDevice {
  int numThreads() const { return node.threads(); }
  // Calls `job(begin, end)`.
  template <typename Job>
  void parallelFor(int64_t count, const TensorOpCost& cost, const Job& job) const {
    node.ParallelFor(count, static_cast<int64_t>(std::min(cost.operations, 1e9)), job);
  }

  openatc::OpContext node;
};

struct GpuDevice {
  // Converts to cl_command_queue or to cudaStream_t.
  struct Stream {
    template <typename Handle>
    operator Handle*() const {
      return static_cast<Handle*>(handle);
    }
    void* handle;
  };
  Stream stream() const { return {openatc_context_stream(node.handle())}; }

  openatc::OpContext node;
};

}  // namespace Eigen
