// Parallel loops whose threads each need scratch memory.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/thread_pool.h"

namespace openatc {

// ThreadPool::ParallelFor, which also tells the job its worker.
inline void ForShares(ThreadPool& pool, int64_t count, int64_t cost,
                      FunctionRef<void(int64_t begin, int64_t end, int worker)> job) {
  constexpr int64_t kLeastCost = 16384;
  constexpr int64_t kSharesPerThread = 4;
  const int64_t least_count = 1 + (kLeastCost / std::max<int64_t>(cost, 1));
  int64_t shares = std::min(count / least_count, kSharesPerThread * pool.size());
  if (shares < 2 || pool.size() == 1) return job(0, count, 0);
  if (shares > pool.size()) shares -= shares % pool.size();
  pool.Run(shares, [&](int64_t share, int worker) {
    job(count * share / shares, count * (share + 1) / shares, worker);
  });
}

}  // namespace openatc
