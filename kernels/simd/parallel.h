#pragma once

#include <cstdint>

#include "base/thread_pool.h"

namespace openatc {

// ThreadPool::ParallelFor, or one range on the calling thread if there is no pool.
inline void ForRanges(ThreadPool* pool, int64_t count, int64_t cost,
                      FunctionRef<void(int64_t begin, int64_t end)> job) {
  if (pool != nullptr) {
    pool->ParallelFor(count, cost, job);
  } else if (count > 0) {
    job(0, count);
  }
}

}  // namespace openatc
