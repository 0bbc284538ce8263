// Lines of a depthwise convolution, or of one in narrow groups, for callers that choose where the
// input lines lie. Either way a vector of outputs reads one vector of inputs for each tap.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/conv/conv_methods.h"

namespace openatc {

// The output pixels of a line that are computed together. Their sums fill the pipeline, and leave
// AVX2 the registers for a line of seven weights.
inline constexpr int64_t kDepthwisePixels = 7;

struct DepthwiseLines;

struct DepthwiseTiles {
  int64_t lines;
  int64_t taps;     // of one piece of the window
  int64_t spacing;  // of the pixels that are computed together
  void (*run)(const DepthwiseLines&, IndexRange positions, float* y);
};
// Of the instruction set in use.
DepthwiseTiles SelectDepthwiseTiles(const WindowAxis& axis, bool has_groups);

struct DepthwiseLines {
  // With 32 registers, two output lines share the loads of the input lines that both read.
  static constexpr int kMaxLines = 2;
  static constexpr int64_t kUnread = -1;

  // Some neighbouring taps, on one input line.
  struct Piece {
    const float* line;
    int64_t offset;  // of the first tap's pixel from that of the window's first, in floats
    // For each output line, where its weights start in a panel, or kUnread.
    std::array<int64_t, kMaxLines> weights;
  };

  DepthwiseLines(ScratchCursor& scratch, const ConvShape& shape);

  // Before the first Run.
  void Start(const float* packed_weights, const float* channel_bias, const Activation& whole);
  // Writes the pixels `positions` of some output lines. The first line starts at `y`.
  void Run(IndexRange lines, IndexRange positions,
           FunctionRef<const float*(int64_t input_line)> locate, float* y);

  const SlidingWindow& window;
  WindowAxis axis;
  int64_t inputs;
  int64_t outputs;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t terms;  // of one output
  DepthwiseTiles tiles;
  Piece* pieces;
  int64_t piece_count = 0;
  int64_t line_count = 0;
  const float* weights = nullptr;
  const float* bias = nullptr;
  SplitActivation activation;
  // Whether the lines follow each other in tensors that L2 does not hold.
  bool prefetches = false;
};

}  // namespace openatc
