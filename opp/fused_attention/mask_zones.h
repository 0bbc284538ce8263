// Attention under masks that have three rows instead of one for each query: for the keys before a
// query's window, in it, and after it. The window itself then hides nothing.
//
// That is all there is to the causal and sliding masks that exporters compute. Whether the keys
// outside the window can be skipped shows in the numbers, so it is decided in each run.
#pragma once

#include <cstdint>

#include "kernels/attention/attention.h"

namespace openatc {

enum MaskZone : uint8_t { kBeforeWindow, kInWindow, kAfterWindow, kMaskZones };

// In floats. `args` has no lengths, and at most one start.
int64_t ZonedAttentionScratchSize(const AttentionArgs& args, int threads);
void ZonedAttention(const AttentionArgs& args, float* scratch, ThreadPool* pool);

}  // namespace openatc
