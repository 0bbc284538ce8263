// Reductions of floats along one axis.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"

namespace openatc {

// A dense array seen as [outer][count][inner], where `count` is the axis in question.
struct AxisSplit {
  int64_t outer = 1;
  int64_t count = 1;
  int64_t inner = 1;
};

// Sums gather short runs in float and those in double, so their error does not grow with the
// count. kMax and kMin keep NaN. With no elements the results are 0, NaN, -inf, +inf and 0.
enum class ReduceOp : uint8_t { kSum, kMean, kMax, kMin, kSumOfSquares };

// `y` is [outer][inner]. Allocates nothing. The thread count does not change the result.
void Reduce(ReduceOp op, const float* x, float* y, const AxisSplit& split,
            ThreadPool* pool = nullptr);

}  // namespace openatc
