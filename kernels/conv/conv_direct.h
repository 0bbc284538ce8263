// The parts of the direct convolution that other algorithms build on.
#pragma once

#include <cstdint>

#include "kernels/conv/conv.h"
#include "kernels/gemm/paired_weights.h"

namespace openatc {

// Of a kDirectPaired convolution.
PairedShape PairedShapeOf(const ConvShape& shape);

// Some output pixels of a convolution with one group and no residual, on the calling thread. The
// first of them goes to `data.y`.
void ConvolvePixels(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data,
                    IndexRange pixels);

// Whether a whole line of the window is one run of the input.
bool MergesTaps(const ConvShape& shape);

}  // namespace openatc
