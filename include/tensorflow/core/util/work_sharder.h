#pragma once

#include <cstdint>
#include <functional>

#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
// TensorFlow has a function of this name, which must not be taken for it.
inline namespace openatc_v1 {

// Covers [0, count) with calls of `job(begin, end)`, of which at most `most_at_once` overlap.
inline void Shard(int most_at_once, thread::ThreadPool* workers, int64_t count, int64_t cost,
                  const std::function<void(int64_t, int64_t)>& job) {
  if (most_at_once >= workers->NumThreads()) return workers->ParallelFor(count, cost, job);
  const int64_t parts = std::max(most_at_once, 1);
  const int64_t size = (count + parts - 1) / parts;
  workers->ParallelFor(parts, MultiplyWithoutOverflow(cost, size), [&](int64_t begin, int64_t end) {
    if (begin * size < count) job(begin * size, std::min(count, end * size));
  });
}

}  // namespace openatc_v1
}  // namespace tensorflow
