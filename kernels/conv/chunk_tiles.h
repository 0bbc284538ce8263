// The two steps of chunked_block.h, each for one line of a chunk of channels. The lines between
// them lie in L1, with their padding.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/conv/conv_window.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {

// Pixels are computed so many at a time, and the input lines must reach that far.
inline constexpr int64_t kChunkPixelStep = 7;

// A dense convolution, so shallow that the general product would take as long to start and end a
// tile as to multiply. Distances count words.
struct ExpandedLine {
  const float* x;  // with its padding
  int64_t x_step;  // from one window to the next
  int64_t x_line;
  int64_t window_lines;
  int64_t run;  // of a window in each of those
  const float* weights;
  const float* bias;  // or null
  int64_t channels;
  int64_t pixels;
  SplitActivation activation;
  float* y;  // which gets whole vectors
};

// A depthwise convolution.
struct FilteredLine {
  std::span<const float* const> inputs;  // under the kernel's lines that meet no padding
  const float* weights;                  // of the chunk's first panel, from the first of those on
  int64_t panel_stride;
  const float* bias;  // or null
  int64_t channels;
  int64_t pixels;
  SplitActivation activation;
  float* y;
  int64_t y_stride;
};

// A function is null where this CPU has none. Words hold two bfloat16 numbers.
struct ChunkTiles {
  int64_t channels = 0;     // of a pixel in the lines between the steps
  int64_t band_floats = 0;  // so many filtered values stay in L2
  void (*expand)(const ExpandedLine&) = nullptr;
  void (*expand_words)(const ExpandedLine&) = nullptr;
  void (*filter)(const FilteredLine&) = nullptr;
  void (*filter_to_words)(const FilteredLine&) = nullptr;  // whose activation only clamps
};

constexpr bool HasChunkTiles(const WindowAxis& axis) {
  return (axis.kernel == 3 || axis.kernel == 5) && axis.stride <= 2 && axis.dilation == 1;
}
// Of the instruction set in use, for such an axis.
ChunkTiles SelectChunkTiles(const WindowAxis& axis);

}  // namespace openatc
