// One line of a depthwise convolution, for callers that choose where its input lines lie.
#pragma once

#include <cstdint>

#include "kernels/conv/conv_methods.h"

namespace openatc {

// The output pixels that are computed together. Their sums fill the pipeline, and leave AVX2 the
// registers for a line of seven weights.
inline constexpr int64_t kDepthwisePixels = 7;

struct DepthwiseLine {
  DepthwiseLine(ScratchCursor& scratch, const ConvShape& shape);

  // Before the first Run.
  void Start(const float* packed_weights, const float* channel_bias, const Activation& whole);
  // Writes the output pixels `positions` of a line, the first of them at `y`.
  void Run(IndexRange positions, float* y) const;

  WindowAxis axis;
  int64_t kernel_lines;
  int64_t channels;
  // For the caller to fill: the input line under each line of the window, or null in the padding.
  const float** lines;
  const float** table;
  float* zeros;
  const float* weights = nullptr;
  const float* bias = nullptr;
  SplitActivation activation;
};

}  // namespace openatc
