// Pools in two steps, which both fill whole vectors at any number of channels: the window's lines
// are combined into one, and then that line's neighbouring pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/conv/pool.h"

namespace openatc {

// Tensors are as for PoolChannelsLast. One with its channels first has an image for each of them.
struct SeparablePool {
  // Gives none for a window that is huge, or that lies wholly in the padding somewhere.
  static std::optional<SeparablePool> Plan(PoolKind kind, const SlidingWindow& window,
                                           int64_t channels);

  int64_t ScratchFloats(int threads) const { return threads * 2 * buffer_floats; }
  void Run(const float* x, float* y, float* scratch, ThreadPool& pool) const;

  // An output line of one image. It reads the input lines at sources[first] and after.
  struct Line {
    int32_t first;
    int32_t count;
    float divisor;
  };

  bool takes_max;
  WindowAxis axis;  // the last
  int64_t channels;
  int64_t images;
  int64_t image_floats;  // of the input
  std::vector<Line> lines;
  std::vector<int64_t> sources;
  std::vector<float> divisors;  // of an average, for each pixel of a line

  // One step takes `batch` lines, or a segment of one long line. Combined, they lie `pitch` apart.
  int64_t batch;
  int64_t segment;  // in output pixels
  int64_t pitch;
  int64_t buffer_floats;
};

}  // namespace openatc
