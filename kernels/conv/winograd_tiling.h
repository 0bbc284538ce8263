// How a Winograd convolution is cut into tiles. A longer kernel is cut into pieces of three taps,
// which then count as further channels. With dilation, a tile's pixels are that far apart.
// A volume is a stack of sheets. Tiles lie in one sheet, and each tap across sheets is a piece.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/conv/conv.h"
#include "kernels/conv/winograd_transform.h"

namespace openatc {

inline constexpr int64_t kPieceTaps = 3;

struct TiledAxis {
  TiledAxis(const WindowAxis& window_axis, int tile_outputs)
      : axis(window_axis),
        outputs(tile_outputs),
        pieces(tile_outputs == 1 ? 1 : DivideUp(axis.kernel, kPieceTaps)) {
    const int64_t period = outputs * axis.dilation;
    tiles = (axis.output / period * axis.dilation) + std::min(axis.dilation, axis.output % period);
  }

  int64_t FirstOutput(int64_t tile) const {
    if (axis.dilation == 1) return tile * outputs;
    return (tile / axis.dilation * outputs * axis.dilation) + (tile % axis.dilation);
  }
  int64_t OutputsInside(int64_t first) const {
    if (axis.dilation == 1) return std::min<int64_t>(outputs, axis.output - first);
    return StepsInside(first, axis.dilation, outputs, axis.output).end;
  }

  WindowAxis axis;
  int outputs;  // of one tile
  int64_t pieces;
  int64_t tiles;
};

// Of a tile's first output pixel.
struct TilePlace {
  int64_t image;
  int64_t sheet;
  int64_t row;
  int64_t column;
};

// The sizes of one group of a convolution.
struct Tiling {
  // The output channels whose products are held at once.
  static constexpr int64_t kChunkColumns = 64;

  Tiling(const ConvShape& shape, WinogradTile tile_size)
      : tile(tile_size),
        sheets(shape.window.BeforeLast(2)),
        rows(shape.window.BeforeLast(1), tile.height),
        columns(shape.window.last(), tile.width),
        inputs(shape.group_inputs()),
        outputs(shape.group_outputs()),
        groups(shape.groups),
        taps(shape.window.taps()),
        depth(sheets.kernel * rows.pieces * columns.pieces * inputs),
        tiles(shape.window.batch * sheets.output * rows.tiles * columns.tiles),
        chunk(std::min(kChunkColumns, RoundUpTo(outputs, kPanelColumns))) {}

  // The packed weights are a matrix for each point, then those of the direct convolution, then
  // the weight of each input channel that TransformWinogradInput takes. These count floats.
  int64_t weight_rows() const { return tile.is_bf16 ? DivideUp(depth, 2) : depth; }
  int64_t point_weights() const { return PackedSize(weight_rows(), outputs); }
  int64_t direct_offset() const { return tile.points() * point_weights(); }
  int64_t channel_weights_offset() const {
    return direct_offset() + PackedSize(taps * inputs, outputs);
  }
  int64_t packed_size() const {
    return channel_weights_offset() + RoundUpTo(inputs, kPanelColumns);
  }

  // From one pixel to the next.
  int64_t x_stride() const { return groups * inputs; }
  int64_t y_stride() const { return groups * outputs; }

  // Of all groups.
  double multiply_adds() const {
    return static_cast<double>(tiles * tile.points()) * static_cast<double>(depth * y_stride());
  }

  TilePlace PlaceOf(int64_t index) const {
    const int64_t line = index / columns.tiles;
    const int64_t sheet = line / rows.tiles;
    return {sheet / sheets.output, sheet % sheets.output, rows.FirstOutput(line % rows.tiles),
            columns.FirstOutput(index % columns.tiles)};
  }

  // The input sheet under a tap, or null in the padding.
  const float* SheetAt(const float* x, TilePlace place, int64_t tap) const {
    const int64_t sheet = sheets.InputAt(place.sheet, tap);
    if (sheet < 0 || sheet >= sheets.input) return nullptr;
    return x + (((place.image * sheets.input) + sheet) * rows.axis.input * columns.axis.input *
                x_stride());
  }

  // The pixel of a sheet `down` and `across` steps into a tile, or `zeros` in the padding. The
  // window of the tile's output (i, j) starts at step (i, j).
  const float* InputAt(const float* sheet, TilePlace place, int64_t down, int64_t across,
                       const float* zeros) const {
    const int64_t row = rows.axis.InputAt(place.row, down);
    const int64_t column = columns.axis.InputAt(place.column, across);
    if (sheet == nullptr || row < 0 || row >= rows.axis.input || column < 0 ||
        column >= columns.axis.input) {
      return zeros;
    }
    return sheet + (((row * columns.axis.input) + column) * x_stride());
  }

  // Where the tile's output (i, j) starts in the result.
  int64_t OutputAt(TilePlace place, int64_t i, int64_t j) const {
    const int64_t sheet = (place.image * sheets.output) + place.sheet;
    const int64_t row = (sheet * rows.axis.output) + place.row + (i * rows.axis.dilation);
    return ((row * columns.axis.output) + place.column + (j * columns.axis.dilation)) * y_stride();
  }

  WinogradTile tile;
  WindowAxis sheets;
  TiledAxis rows;
  TiledAxis columns;
  int64_t inputs;
  int64_t outputs;
  int64_t groups;
  int64_t taps;
  int64_t depth;  // of the products
  int64_t tiles;
  int64_t chunk;
};

}  // namespace openatc
