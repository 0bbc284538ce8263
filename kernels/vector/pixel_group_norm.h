// Group normalisation of channels-last images. Sums are kept in double, and measured from each
// channel's first value, so that one pass gives an accurate variance whatever the mean is.
#pragma once

#include <cstdint>

#include "kernels/vector/activation.h"
#include "kernels/vector/normalize.h"

namespace openatc {

// In doubles. The arrays' data do not count.
int64_t PixelGroupNormScratchSize(const GroupNormArgs& args);

// As GroupNorm, for an `x` that is [batch][area][groups][channels_per_group].
void PixelGroupNorm(const GroupNormArgs& args, const Activation& activation, double* scratch,
                    ThreadPool* pool = nullptr);

}  // namespace openatc
