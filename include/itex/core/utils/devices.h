// What `context->eigen_device<Device>()` gives: the model's threads, or its queue.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "itex/core/utils/types.h"
#include "openatc/kernel.h"

namespace Eigen {

#ifndef OPENATC_TF_EIGEN
// The cost of one item of a loop.
struct TensorOpCost {
  TensorOpCost(double bytes_loaded, double bytes_stored, double compute_cycles)
      : operations((bytes_loaded + bytes_stored) / sizeof(float) + compute_cycles) {}
  double operations;
};
#endif

struct ThreadPoolDevice
#ifdef OPENATC_TF_EIGEN
    : DefaultDevice
#endif
{
  explicit ThreadPoolDevice(const openatc::OpContext& node) : node(node) {}

  int numThreads() const { return node.threads(); }
  // Calls `job(begin, end)`.
  template <typename Job>
  void parallelFor(int64_t count, const TensorOpCost& cost, const Job& job) const {
#ifdef OPENATC_TF_EIGEN
    const double operations = cost.total_cost(1.0 / sizeof(float), 1.0 / sizeof(float), 1);
#else
    const double operations = cost.operations;
#endif
    node.ParallelFor(count, static_cast<int64_t>(std::min(operations, 1e9)), job);
  }

  openatc::OpContext node;
};

#ifdef OPENATC_TF_EIGEN
namespace internal {

// What `out.device(cpu) = expression` runs. The threads share the elements of the result.
template <typename Expression, bool kIsVectorizable, TiledEvaluation kTiling>
class TensorExecutor<Expression, ThreadPoolDevice, kIsVectorizable, kTiling> {
  using Evaluator = TensorEvaluator<Expression, ThreadPoolDevice>;

 public:
  static void run(const Expression& expression, const ThreadPoolDevice& device) {
    Evaluator whole(expression, device);
    if (whole.evalSubExprsIfNeeded(nullptr)) {
      // Every thread count cuts at the same places, and so rounds alike.
      const int64_t block = 64;
      const int64_t size = array_prod(whole.dimensions());
      device.parallelFor((size + block - 1) / block, whole.costPerCoeff(kIsVectorizable) * block,
                         [&](int64_t begin, int64_t end) {
                           Evaluator own = whole;
                           Fill(own, begin * block, std::min(size, end * block),
                                std::integral_constant<bool, kIsVectorizable>());
                         });
    }
    whole.cleanup();
  }

 private:
  static void Fill(Evaluator& evaluator, int64_t begin, int64_t end, std::false_type) {
    for (; begin < end; ++begin) evaluator.evalScalar(begin);
  }
  static void Fill(Evaluator& evaluator, int64_t begin, int64_t end, std::true_type) {
    const int lanes = PacketType<typename Evaluator::CoeffReturnType, ThreadPoolDevice>::size;
    for (; begin + lanes <= end; begin += lanes) evaluator.evalPacket(begin);
    Fill(evaluator, begin, end, std::false_type());
  }
};

}  // namespace internal
#endif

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

namespace itex {
namespace thread {

// What `context->device()->tensorflow_cpu_worker_threads()->workers` gives.
class ThreadPool {
 public:
  explicit ThreadPool(const openatc::OpContext& node) : node_(node) {}

  int NumThreads() const { return node_.threads(); }
  // Calls `job(begin, end)`. `cost` is roughly the cycles of one item.
  template <typename Job>
  void ParallelFor(int64_t count, int64_t cost, Job job) const {
    node_.ParallelFor(count, cost, [&](int64_t begin, int64_t end) { job(begin, end); });
  }

 private:
  openatc::OpContext node_;
};

}  // namespace thread

class DeviceBase {
 public:
  struct CpuWorkerThreads {
    int num_threads;
    thread::ThreadPool* workers;
  };

  explicit DeviceBase(const openatc::OpContext& node)
      : pool_(node), threads_{pool_.NumThreads(), &pool_} {}
  TF_DISALLOW_COPY_AND_ASSIGN(DeviceBase);

  const CpuWorkerThreads* tensorflow_cpu_worker_threads() const { return &threads_; }

 private:
  thread::ThreadPool pool_;
  CpuWorkerThreads threads_;
};

}  // namespace itex
