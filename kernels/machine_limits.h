// What this machine can do at best, measured.
#pragma once

#include "base/thread_pool.h"

namespace openatc {

// Multiply-adds a second, on all the pool's threads at once and with the instruction set in use.
// Each takes a fraction of a second.
double MeasureFloatLimit(ThreadPool& pool);
double MeasureBf16Limit(ThreadPool& pool);
double MeasureInt8Limit(ThreadPool& pool);

// Bytes a second that those threads read from memory. It takes 256 MiB.
double MeasureMemoryLimit(ThreadPool& pool);

}  // namespace openatc
