// What this machine can do at best, measured.
#pragma once

#include "base/thread_pool.h"

namespace openatc {

struct MachineLimits {
  double multiply_adds_per_second = 0;  // in float32, with the instruction set in use
  double bytes_per_second = 0;          // read from memory
};

// On all the pool's threads at once. Takes most of a second, and 256 MiB.
MachineLimits MeasureLimits(ThreadPool& pool);

}  // namespace openatc
