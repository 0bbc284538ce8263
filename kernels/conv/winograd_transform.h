// The transforms of Winograd's F(2,3) and F(4,3), which interpolate at 0, +-1 and infinity, and at
// 0, +-kInnerPoint, +-kOuterPoint and infinity.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/conv/conv_window.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {

// These round several times less than the usual 1 and 2, and all their products are exact floats.
inline constexpr float kInnerPoint = 0.625F;
inline constexpr float kOuterPoint = 1.5F;

inline constexpr int kMaxTilePoints = 36;

// The inputs for `outputs` outputs along one axis. An axis with one output has a single tap.
constexpr int TilePoints(int outputs) { return outputs == 1 ? 1 : outputs + 2; }

// The outputs of one tile: 2 x 2, 4 x 4, 1 x 4 or 4 x 1.
struct WinogradTile {
  constexpr int axes() const { return height > 1 && width > 1 ? 2 : 1; }
  constexpr int points() const { return TilePoints(height) * TilePoints(width); }

  int height;
  int width;
  bool is_bf16 = false;  // the factors of its products
};

// The pixels of a tile. A line in the padding is one pixel of zeros, with a step of 0.
struct TilePixels {
  IndexRange columns;                             // the others are padding
  std::array<const float*, TilePoints(4)> lines;  // each from the first of those on
  std::array<int64_t, TilePoints(4)> steps;
};

// Reads `channels` floats from each of the tile's `pixels`, and writes as many for each point,
// `point_stride` floats apart. Past the last channel it may write up to a vector more.
// Returns the peak: the largest magnitude of a value times its channel's weight, or NaN.
float TransformWinogradInput(WinogradTile tile, const TilePixels& pixels,
                             const float* channel_weights, int64_t channels, float* points,
                             int64_t point_stride);

// Whether each pixel's own peak is at least `floor`.
bool PixelsReach(std::span<const float* const> pixels, const float* channel_weights,
                 int64_t channels, float floor);

struct WinogradOutput {
  const float* points;  // readable up to a multiple of 16 channels
  int64_t point_stride;
  int64_t channels;
  // The part of the tile that is inside the image, and the distances between its pixels.
  int64_t height;
  int64_t width;
  int64_t row_stride;
  int64_t pixel_stride;
  const float* bias;      // or null
  const float* residual;  // or null
  float* y;
};

void TransformWinogradOutput(WinogradTile tile, const WinogradOutput& output,
                             const SplitActivation& activation);

}  // namespace openatc
