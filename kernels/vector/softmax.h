// Softmax and its logarithm along one axis.
#pragma once

#include "base/thread_pool.h"
#include "kernels/vector/reduce.h"

namespace openatc {

// `y` may be `x`. A row that holds NaN or +inf, or nothing but -inf, becomes NaN.
void Softmax(const float* x, float* y, const AxisSplit& split, bool logarithm,
             ThreadPool* pool = nullptr);

}  // namespace openatc
