// Packs the weights of a Winograd convolution. They come as [outputs][inputs][taps].
#pragma once

#include <cstdint>

#include "kernels/conv/conv.h"
#include "kernels/conv/winograd_transform.h"

namespace openatc {

// So that no channel, however little it counts, can overflow unnoticed.
inline constexpr float kMinChannelWeight = 0x1p-20F;

// How much each input channel counts in the outputs, as a share of the one that counts most. A
// channel of large numbers and small weights then cannot hide an outlier in another channel.
void WeighChannels(const float* weights, int64_t outputs, int64_t inputs, int64_t taps,
                   float* shares);

// Of one group.
void PackWinogradWeights(const ConvShape& shape, WinogradTile tile, const float* weights,
                         float* packed);

}  // namespace openatc
