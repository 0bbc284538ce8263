// Pools in float32 on channels-last tensors, [batch][spatial axes...][channels].
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/conv/conv_window.h"

namespace openatc {

enum class PoolKind : uint8_t {
  kMax,            // NaN wins. A window without input gives the lowest float.
  kAverage,        // of the input in the window
  kPaddedAverage,  // of the input and the padding in the window
};

// What an average divides by, along one axis.
int64_t PoolDivisor(PoolKind kind, const WindowAxis& axis, int64_t position);

// The same along all axes but the last, for a line of the output.
int64_t LineDivisor(PoolKind kind, const SlidingWindow& window, int64_t line);

// For any window, where separable_pool.h is faster for most. The output is not empty. `pool` may be
// null.
void PoolChannelsLast(PoolKind kind, const SlidingWindow& window, int64_t channels, const float* x,
                      float* y, ThreadPool* pool);

}  // namespace openatc
