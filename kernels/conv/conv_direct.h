// The parts of the direct convolution that other algorithms build on.
#pragma once

#include <cstdint>

#include "kernels/conv/conv.h"

namespace openatc {

// Weights in any order: those of one tap for one group form a matrix from inputs to outputs.
struct StridedFilter {
  const float* data;
  int64_t group_stride;
  int64_t input_stride;
  int64_t output_stride;
  FunctionRef<int64_t(int64_t tap)> tap_offset;
};

// For each group, a packed matrix whose rows are [tap][group input]. The depthwise algorithm reads
// this layout too, with its channels as the outputs of a single group.
void PackFilter(const StridedFilter& filter, int64_t groups, int64_t taps, int64_t inputs,
                int64_t outputs, float* packed);

// Some output pixels of a convolution with one group and no residual, on the calling thread. The
// first of them goes to `data.y`.
void ConvolvePixels(const ConvShape& shape, const ConvData& data, IndexRange pixels);

}  // namespace openatc
