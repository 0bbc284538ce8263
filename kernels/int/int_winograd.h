// A 3 x 3 convolution of bytes by Winograd's F(4,3), in integers and so exactly. It needs a quarter
// of the multiplications, each on 16 bits at half the rate of bytes. The weights are those of the
// direct convolution, and each task transforms them for itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/int/int_conv.h"

namespace openatc {

// 0 where the direct convolution is faster on this CPU.
size_t IntWinogradScratchBytes(const ConvShape& shape, int threads);

// Returns false, and has done nothing, in that case or if the weights do not suit.
bool ConvolveIntWinograd(const ConvShape& shape, const IntConvData& data, ThreadPool* pool);

}  // namespace openatc
