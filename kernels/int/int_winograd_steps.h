// The vector steps of int_winograd.h, for AVX-512 with VNNI.
//
// A word holds two 16-bit numbers: the even or the odd two of the four channels in a step. The
// transforms are scaled to integers, and the sums wrap around. So they give 576 times the result,
// modulo 2^32, which is enough where the result is under 2^25.
#pragma once

#include <array>
#include <cstdint>

namespace openatc::int_winograd {

inline constexpr int kTileSide = 4;
inline constexpr int kPointSide = kTileSide + 2;
inline constexpr int kPoints = kPointSide * kPointSide;
// The tiles, and the panels of output channels, that are multiplied together.
inline constexpr int64_t kStripTiles = 12;
inline constexpr int64_t kChunkPanels = 2;
inline constexpr int64_t kChunkColumns = 32;
// The steps whose even, or odd, words fill a vector.
inline constexpr int64_t kGroupSteps = 16;

// In words, for so many steps in a tap. The odd cache line spreads the points over the cache's
// sets. A strip's inputs are [point][group of steps][even, odd][tile][step].
constexpr int64_t InputPointWords(int64_t steps) {
  return (((steps + kGroupSteps - 1) / kGroupSteps * 2 * kStripTiles) + 1) * kGroupSteps;
}
// A chunk's weights are [point][step][even, odd][column].
constexpr int64_t WeightPointWords(int64_t steps) { return (steps * 2 * kChunkColumns) + 16; }
// A strip's sums are [point][tile][column].
inline constexpr int64_t kSumPointWords = (kStripTiles * kChunkColumns) + 16;

// Whether no bytes could take a sum with these packed panels to 2^25.
bool HasSmallSums(const int8_t* panels, int64_t count, int64_t steps);

// `panel` and `to` start at one panel of a chunk.
void TransformWeights(const int8_t* panel, int64_t steps, int32_t* to);

// `to` starts at one tile of a strip.
void TransformInputs(const std::array<const uint8_t*, kPoints>& pixels, int64_t steps, int32_t* to);

void MultiplyPoints(const int32_t* inputs, const int32_t* weights, int64_t steps, int64_t tiles,
                    int32_t* sums);

// From one tile of a strip's sums to its pixels, which are IntSums::kStride apart.
void TransformSums(const int32_t* sums, int32_t* to, int64_t line_stride);

}  // namespace openatc::int_winograd
