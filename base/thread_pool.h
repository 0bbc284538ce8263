// Workers for the parallel loops of kernels.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <memory>

namespace openatc {

template <typename Signature>
using FunctionRef = llvm::function_ref<Signature>;

// The calling thread is worker 0. The others spin briefly after a job and then sleep, so an idle
// pool uses no core. Any thread may call at any time: a call that finds the pool busy (a nested
// loop, or a second caller) does its own work as worker 0. Jobs must not throw. Workers take the
// caller's floating-point mode. Running a job allocates nothing. The pool works after fork.
class ThreadPool {
 public:
  // `threads` counts the caller; 0 means DefaultThreadCount().
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  // Calls `job` once for each task in [0, tasks), with `worker` in [0, size()). Each worker starts
  // on its own contiguous share, which keeps rows in one cache from layer to layer, and then takes
  // from the others' shares.
  void Run(int64_t tasks, FunctionRef<void(int64_t task, int worker)> job);

  // Covers [0, count) with ranges. `cost` is roughly the scalar operations for one item: work too
  // small to repay waking a worker runs on the caller.
  void ParallelFor(int64_t count, int64_t cost, FunctionRef<void(int64_t begin, int64_t end)> job);

 private:
  struct Workers;
  int size_;
  std::unique_ptr<Workers> workers_;
};

// The cores that the affinity mask and the cgroup quota allow.
int DefaultThreadCount();

}  // namespace openatc
