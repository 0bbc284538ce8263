// The inner loops of a convolution that has pixels in the lanes.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/conv/conv_window.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {

// Up to a vector of neighbouring output pixels.
struct PixelRun {
  int32_t from;  // where their first term lies in the staged input
  int32_t count;
  int64_t to;
};

// The tiles take runs in multiples of a number that divides this. Spare ones have a count of 0.
inline constexpr int64_t kPixelRunStep = 24;

// For each output channel and run, y[to] = clamp(bias + the sum of weight k * x[from + offset k]).
struct PlanarProduct {
  const float* x = nullptr;
  std::span<const int32_t> offsets = {};
  std::span<const PixelRun> runs;  // followed by spare ones
  // Packed panels, of which these are the columns [column, column + outputs).
  const float* weights = nullptr;
  int64_t column = 0;
  int64_t outputs = 0;
  const float* bias = nullptr;  // of the first of them
  float low = 0;
  float high = 0;
  float* y = nullptr;
  int64_t y_plane = 0;
  // For each run, so many cache lines are prefetched from that address on.
  uintptr_t upcoming = 0;
  int64_t upcoming_lines = 0;
};

// to[i] = from[(i - inside.begin) * step] for i inside, and 0 elsewhere in [0, width), for each
// row. It may write up to two vectors past the width.
struct RowCopy {
  const float* from;
  int64_t step;
  IndexRange inside;
  int64_t width;
  float* to;
  int64_t rows;
  int64_t from_stride;
  int64_t to_stride;
  int64_t ahead = 0;  // unless 0, each row prefetches the one so many floats later
};

constexpr bool CopiesByVectors(int64_t step) { return step <= 2 || step == 4; }

struct PlanarTiles {
  int64_t lanes;
  int64_t max_outputs;               // of one tile
  void (*multiply)(PlanarProduct&);  // moves `upcoming` on
  void (*copy_rows)(const RowCopy&);
};

// Of the instruction set in use.
const PlanarTiles& ActivePlanarTiles();

}  // namespace openatc
