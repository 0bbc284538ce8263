// Pools of unsigned bytes on channels-last tensors. The output is not empty, and `pool` may be
// null.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/conv/conv_window.h"
#include "kernels/conv/pool.h"
#include "kernels/int/levels.h"

namespace openatc {

// A window without input gives 0.
void MaxPoolBytes(const SlidingWindow& window, int64_t channels, const uint8_t* x, uint8_t* y,
                  ThreadPool* pool);

// Takes the exact sum of levels less their zero point, multiplies it by the ratio of the scales,
// and divides that by the count.
void AveragePoolBytes(PoolKind kind, const SlidingWindow& window, int64_t channels,
                      const uint8_t* x, const Quantization& from, uint8_t* y,
                      const Quantization& to, ThreadPool* pool);

}  // namespace openatc
