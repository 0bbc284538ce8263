// Winograd convolution. A tile of input turns into points; each point has its own matrix product
// over the channels; and the products turn back into a tile of output. A longer kernel is cut into
// pieces of three taps, which then count as further channels. With dilation, a tile's pixels are
// that far apart.
#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/winograd_transform.h"

namespace openatc {
namespace {

constexpr int64_t kPieceTaps = 3;
// The transforms work across channels, so fewer would leave their vectors half empty.
constexpr int64_t kMinChannels = 8;
// A block's points, before and after the products, should stay in L2. But each block reads all the
// weights, so it has enough tiles to hide that.
constexpr int64_t kBlockBytes = 384 << 10;
constexpr int64_t kMinBlockTiles = 5 * kTileRows;
constexpr int64_t kMaxBlockTiles = 16 * kTileRows;
// The output channels whose products are held at once.
constexpr int64_t kChunkColumns = 64;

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
    return StepsInside(first, axis.dilation, outputs, axis.output).end;
  }

  WindowAxis axis;
  int outputs;  // of one tile
  int64_t pieces;
  int64_t tiles;
};

// The sizes of one convolution. One with a single axis has images of one row.
struct Tiling {
  Tiling(const ConvShape& shape, WinogradTile tile_size)
      : tile(tile_size),
        rows(shape.window.axes.size() == 2 ? shape.window.axes[0] : WindowAxis(), tile.height),
        columns(shape.window.last(), tile.width),
        inputs(shape.input_channels),
        outputs(shape.output_channels),
        depth(rows.pieces * columns.pieces * inputs),
        tiles(shape.window.batch * rows.tiles * columns.tiles),
        chunk(std::min(kChunkColumns, RoundUpTo(outputs, kPanelColumns))),
        // The transform of the last piece needs room for a whole vector.
        tile_stride(RoundUpTo(depth - inputs + RoundUpTo(inputs, kPanelColumns), kPanelColumns)) {
    const int64_t tile_bytes = tile.points() * (depth + chunk) * int64_t{sizeof(float)};
    block_tiles = std::clamp(kBlockBytes / tile_bytes / kTileRows * kTileRows, kMinBlockTiles,
                             kMaxBlockTiles);
  }

  int64_t point_weights() const { return PackedSize(depth, outputs); }
  double multiply_adds() const {
    return static_cast<double>(tiles * tile.points()) * static_cast<double>(depth * outputs);
  }

  WinogradTile tile;
  TiledAxis rows;
  TiledAxis columns;
  int64_t inputs;
  int64_t outputs;
  int64_t depth;  // of the products
  int64_t tiles;
  int64_t chunk;
  int64_t tile_stride;
  int64_t block_tiles;
};

// An odd number of cache lines, so that a tile's points fall into different sets of the cache.
int64_t PointStride(int64_t floats) {
  return (DivideUp(floats, kPanelColumns) | 1) * kPanelColumns;
}

// One thread's scratch, and the steps that it takes for a block of tiles.
class Worker {
 public:
  Worker(ScratchCursor& scratch, const Tiling& tiling)
      : t_(tiling),
        input_stride_(PointStride(std::min(t_.block_tiles, t_.tiles) * t_.tile_stride)),
        product_stride_(PointStride(std::min(t_.block_tiles, t_.tiles) * t_.chunk)),
        held_block_(scratch.Take<int64_t>(1)),
        zeros_(scratch.Take<float>(t_.inputs)),
        inputs_(scratch.Take<float>(t_.tile.points() * input_stride_)),
        products_(scratch.Take<float>(t_.tile.points() * product_stride_)) {}

  void Reset() { *held_block_ = -1; }

  // `next_column` is where the task after this one starts.
  void Run(const ConvData& data, IndexRange tiles, IndexRange chunk, int64_t next_column) {
    if (*held_block_ != tiles.begin) {
      std::fill_n(zeros_, t_.inputs, 0.0F);
      for (int64_t i = 0; i < tiles.size(); ++i) {
        TransformInput(data.x, PlaceOf(tiles.begin + i), inputs_ + (i * t_.tile_stride));
      }
      *held_block_ = tiles.begin;
    }
    const SplitActivation activation(data.activation);
    Multiply(data.packed_weights, tiles.size(), chunk, next_column);
    for (int64_t i = 0; i < tiles.size(); ++i) {
      TransformWinogradOutput(t_.tile, OutputOf(data, PlaceOf(tiles.begin + i), i, chunk),
                              activation);
    }
  }

 private:
  // Of a tile's first output pixel.
  struct Place {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  Place PlaceOf(int64_t tile) const {
    const int64_t line = tile / t_.columns.tiles;
    return {line / t_.rows.tiles, t_.rows.FirstOutput(line % t_.rows.tiles),
            t_.columns.FirstOutput(tile % t_.columns.tiles)};
  }

  void TransformInput(const float* x, Place place, float* points) const {
    const WindowAxis& rows = t_.rows.axis;
    const WindowAxis& columns = t_.columns.axis;
    const float* image = x + (place.image * rows.input * columns.input * t_.inputs);
    std::array<const float*, kMaxTilePoints> pixels;
    for (int64_t row_piece = 0; row_piece < t_.rows.pieces; ++row_piece) {
      for (int64_t piece = 0; piece < t_.columns.pieces; ++piece, points += t_.inputs) {
        const float** pixel = pixels.data();
        for (int i = 0; i < TilePoints(t_.tile.height); ++i) {
          const int64_t row = rows.InputAt(place.row, (row_piece * kPieceTaps) + i);
          const uint64_t limit = row >= 0 && row < rows.input ? columns.input : 0;
          for (int j = 0; j < TilePoints(t_.tile.width); ++j) {
            const int64_t column = columns.InputAt(place.column, (piece * kPieceTaps) + j);
            *pixel++ = static_cast<uint64_t>(column) < limit
                           ? image + (((row * columns.input) + column) * t_.inputs)
                           : zeros_;
          }
        }
        TransformWinogradInput(t_.tile, pixels.data(), t_.inputs, points, input_stride_);
      }
    }
  }

  void Multiply(const float* weights, int64_t tiles, IndexRange chunk, int64_t next_column) const {
    GemmArgs product{.m = tiles,
                     .n = RoundUpTo(chunk.size(), kPanelColumns),
                     .k = t_.depth,
                     .a_stride = t_.tile_stride,
                     .c_stride = t_.chunk,
                     .next_packed_b = weights + (chunk.begin * t_.depth)};
    for (int point = 0; point < t_.tile.points(); ++point) {
      product.a = inputs_ + (point * input_stride_);
      product.c = products_ + (point * product_stride_);
      product.packed_b = product.next_packed_b;
      product.next_packed_b = point + 1 < t_.tile.points() ? product.packed_b + t_.point_weights()
                                                           : weights + (next_column * t_.depth);
      Gemm(product);
    }
  }

  WinogradOutput OutputOf(const ConvData& data, Place place, int64_t index,
                          IndexRange chunk) const {
    const WindowAxis& rows = t_.rows.axis;
    const WindowAxis& columns = t_.columns.axis;
    const int64_t pixel =
        (((place.image * rows.output) + place.row) * columns.output) + place.column;
    const int64_t at = (pixel * t_.outputs) + chunk.begin;
    return {.points = products_ + (index * t_.chunk),
            .point_stride = product_stride_,
            .channels = chunk.size(),
            .height = t_.rows.OutputsInside(place.row),
            .width = t_.columns.OutputsInside(place.column),
            .row_stride = rows.dilation * columns.output * t_.outputs,
            .pixel_stride = columns.dilation * t_.outputs,
            .bias = data.bias != nullptr ? data.bias + chunk.begin : nullptr,
            .residual = data.residual != nullptr ? data.residual + at : nullptr,
            .y = data.y + at};
  }

  const Tiling& t_;
  int64_t input_stride_;
  int64_t product_stride_;
  int64_t* held_block_;  // the first tile of the block in `inputs_`
  float* zeros_;
  float* inputs_;
  float* products_;
};

// What tap `tap` of a piece adds to point `point`: Lagrange's weight times a power of the point.
float TapFactor(int outputs, int point, int tap) {
  if (point == TilePoints(outputs) - 1) return outputs == 1 || tap == kPieceTaps - 1 ? 1 : 0;
  constexpr std::array<double, 5> kSmall = {0, 1, -1};
  constexpr std::array<double, 5> kLarge = {0, kInnerPoint, -kInnerPoint, kOuterPoint,
                                            -kOuterPoint};
  const std::array<double, 5>& points = outputs == 2 ? kSmall : kLarge;
  double factor = 1;
  for (int i = 0; i < tap; ++i) factor *= points[point];
  for (int other = 0; other <= outputs; ++other) {
    if (other != point) factor /= points[point] - points[other];
  }
  return static_cast<float>(factor);
}

// Transforms the weights of one input channel and one piece, for a panel of output channels.
class WeightTransform {
 public:
  explicit WeightTransform(const Tiling& tiling) : t_(tiling) {
    for (int tap = 0; tap < kPieceTaps; ++tap) {
      for (int i = 0; i < TilePoints(t_.tile.height); ++i)
        rows_[i][tap] = TapFactor(t_.tile.height, i, tap);
      for (int j = 0; j < TilePoints(t_.tile.width); ++j)
        columns_[j][tap] = TapFactor(t_.tile.width, j, tap);
    }
  }

  void Run(const float* filter, int64_t outputs, int64_t piece, float* packed) const {
    const int64_t height = t_.rows.axis.kernel;
    const int64_t width = t_.columns.axis.kernel;
    const int64_t top = piece / t_.columns.pieces * kPieceTaps;
    const int64_t left = piece % t_.columns.pieces * kPieceTaps;
    std::array<Taps, kPieceTaps> by_column{};
    for (int64_t j = 0; j < std::min(kPieceTaps, width - left); ++j) {
      for (int64_t i = 0; i < std::min(kPieceTaps, height - top); ++i) {
        const float* tap = filter + ((top + i) * width) + left + j;
        for (int64_t n = 0; n < outputs; ++n)
          by_column[j][i][n] = tap[n * t_.inputs * height * width];
      }
    }
    for (int i = 0; i < TilePoints(t_.tile.height); ++i) {
      const Taps row = {Combine(rows_[i], by_column[0]), Combine(rows_[i], by_column[1]),
                        Combine(rows_[i], by_column[2])};
      for (int j = 0; j < TilePoints(t_.tile.width); ++j, packed += t_.point_weights()) {
        const Panel point = Combine(columns_[j], row);
        std::copy(point.begin(), point.end(), packed);
      }
    }
  }

 private:
  using Panel = std::array<float, kPanelColumns>;
  using Taps = std::array<Panel, kPieceTaps>;
  using Factors = std::array<float, kPieceTaps>;

  static Panel Combine(const Factors& factors, const Taps& taps) {
    Panel sum;
    for (int n = 0; n < kPanelColumns; ++n) {
      sum[n] = (factors[0] * taps[0][n]) + (factors[1] * taps[1][n]) + (factors[2] * taps[2][n]);
    }
    return sum;
  }

  const Tiling& t_;
  std::array<Factors, TilePoints(4)> rows_{};
  std::array<Factors, TilePoints(4)> columns_{};
};

class Winograd final : public ConvMethod {
 public:
  constexpr explicit Winograd(WinogradTile tile) : tile_(tile) {}

  WinogradTile tile() const { return tile_; }

  bool Supports(const ConvShape& shape) const override {
    const auto& axes = shape.window.axes;
    if (shape.groups != 1 || axes.size() > 2) return false;
    if (std::min(shape.input_channels, shape.output_channels) < kMinChannels) return false;
    const auto suits = [](const WindowAxis& axis, int outputs) {
      return axis.stride == 1 && (outputs == 1) == (axis.kernel == 1);
    };
    return suits(axes.size() == 2 ? axes[0] : WindowAxis(), tile_.height) &&
           suits(axes.back(), tile_.width);
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return tile_.points() * Tiling(shape, tile_).point_weights();
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const Tiling t(shape, tile_);
    const WeightTransform transform(t);
    for (int64_t column = 0; column < t.outputs; column += kPanelColumns) {
      for (int64_t k = 0; k < t.depth; ++k, packed += kPanelColumns) {
        transform.Run(weights + (((column * t.inputs) + (k % t.inputs)) * shape.window.taps()),
                      std::min(kPanelColumns, t.outputs - column), k / t.inputs, packed);
      }
    }
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    return threads * WorkerBytes<Worker>(Tiling(shape, tile_));
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const Tiling t(shape, tile_);
    const int threads = ThreadsWorthUsing(pool, t.multiply_adds());
    const int64_t chunks = DivideUp(t.outputs, t.chunk);
    int64_t blocks = DivideUp(t.tiles, t.block_tiles);
    // Threads share out the weights where blocks are few, and each transforms the input for itself.
    if (blocks > threads || blocks * chunks % threads != 0) {
      blocks = std::max(blocks, std::min(RoundUpTo(blocks, threads), t.tiles / kTileRows));
    }
    const size_t worker_bytes = WorkerBytes<Worker>(t);
    const auto worker_at = [&](int index) {
      ScratchCursor scratch(data.scratch + (index * worker_bytes));
      return Worker(scratch, t);
    };
    for (int i = 0; i < (threads > 1 ? pool->size() : 1); ++i) worker_at(i).Reset();
    RunTasks(pool, threads, blocks * chunks, [&](int64_t task, int worker) {
      const int64_t block = task / chunks;
      const int64_t column = task % chunks * t.chunk;
      worker_at(worker).Run(data, {t.tiles * block / blocks, t.tiles * (block + 1) / blocks},
                            {column, std::min(t.outputs, column + t.chunk)},
                            (task + 1) % chunks * t.chunk);
    });
  }

 private:
  WinogradTile tile_;
};

const Winograd& WinogradFor(ConvAlgorithm algorithm) {
  static constexpr Winograd kSmall({2, 2});
  static constexpr Winograd kLarge({4, 4});
  static constexpr Winograd kFlat({1, 4});
  if (algorithm == ConvAlgorithm::kWinograd2x2) return kSmall;
  return algorithm == ConvAlgorithm::kWinograd4x4 ? kLarge : kFlat;
}

}  // namespace

const ConvMethod& WinogradMethod(ConvAlgorithm algorithm) { return WinogradFor(algorithm); }

WinogradWork CountWinogradWork(ConvAlgorithm algorithm, const ConvShape& shape) {
  const Tiling t(shape, WinogradFor(algorithm).tile());
  const int axes = t.tile.height == 1 ? 1 : 2;
  return {t.multiply_adds(), static_cast<double>(t.tiles * t.tile.points()) *
                                 static_cast<double>(axes * (t.depth + t.outputs))};
}

}  // namespace openatc
