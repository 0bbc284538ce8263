// Winograd convolution. A tile of input turns into points; each point has its own matrix product
// over the channels; and the products turn back into a tile of output.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/winograd_guard.h"
#include "kernels/conv/winograd_tiling.h"
#include "kernels/conv/winograd_weights.h"
#include "kernels/gemm/float_tiles.h"
#include "kernels/simd/amx.h"

namespace openatc {
namespace {

// The transforms work across channels, so fewer would leave their vectors half empty.
constexpr int64_t kMinChannels = 8;
constexpr int64_t kMinSparseTiles = 24;

// The transform of the last piece needs room for a whole vector.
int64_t TransformedFloats(const Tiling& t) {
  return RoundUpTo(t.depth - t.inputs + RoundUpTo(t.inputs, kPanelColumns), kPanelColumns);
}

// Of one point of one tile, as the product reads it.
int64_t RowFloats(const Tiling& t) {
  return t.tile.is_bf16 ? ActiveBf16Tiles().RowFloats(t.depth) : TransformedFloats(t);
}

// The tiles that a task takes. Their points, before and after the products, should stay in L2. But
// each block reads all the weights, so it has enough tiles to hide that.
int64_t BlockTiles(const Tiling& t) {
  constexpr int64_t kBlockBytes = 384 << 10;
  const int64_t tile_bytes = t.tile.points() * (RowFloats(t) + t.chunk) * int64_t{sizeof(float)};
  const int64_t rows = ActiveFloatTiles().rows;
  return std::clamp(kBlockBytes / tile_bytes / rows * rows, 5 * rows, 16 * rows);
}

// An odd number of cache lines, so that a tile's points fall into different sets of the cache.
int64_t PointStride(int64_t floats) {
  return (DivideUp(floats, kPanelColumns) | 1) * kPanelColumns;
}

// One thread's scratch, and the steps that it takes for a block of tiles.
class Worker {
 public:
  Worker(ScratchCursor& scratch, const Tiling& tiling)
      : t_(tiling),
        most_tiles_(std::min(BlockTiles(t_), t_.tiles)),
        tile_stride_(RowFloats(t_)),
        input_stride_(PointStride(most_tiles_ * tile_stride_)),
        product_stride_(PointStride(most_tiles_ * t_.chunk)),
        held_(scratch.Take<HeldBlock>(1)),
        places_(scratch.Take<TilePlace>(most_tiles_)),
        zeros_(scratch.Take<float>(t_.inputs)),
        unrounded_stride_(t_.tile.is_bf16 ? PointStride(TransformedFloats(t_)) : 0),
        unrounded_(scratch.Take<float>(t_.tile.points() * unrounded_stride_)),
        sweep_scratch_(scratch.Take<std::byte>(t_.tile.height == 2 ? kSweepScratchBytes : 0)),
        inputs_(scratch.Take<float>((t_.tile.points() * input_stride_) +
                                    (t_.tile.is_bf16 ? kAmxRows * tile_stride_ : 0))),
        products_(scratch.Take<float>(t_.tile.points() * product_stride_)),
        guard_(scratch, t_, zeros_) {}

  void Reset() { held_->key = -1; }

  // `data` is the group's, and `next_weights` are where the task after this one starts.
  void Run(const ConvData& data, int64_t group, IndexRange tiles, IndexRange chunk,
           const float* next_weights) {
    const int64_t key = (group * t_.tiles) + tiles.begin;
    if (held_->key != key) *held_ = {key, TransformBlock(data, tiles)};
    const int64_t admitted = held_->admitted;
    const SplitActivation activation(data.activation);
    if (admitted > 0) Multiply(data.packed_weights, admitted, chunk, next_weights, data.upcoming);
    for (int64_t i = 0; i < admitted; ++i) {
      TransformWinogradOutput(t_.tile, OutputOf(data, i, chunk), activation);
    }
    guard_.ConvolveDirectly(data, {places_ + admitted, places_ + tiles.size()}, chunk);
  }

 private:
  // What `inputs_` holds. In `places_`, the tiles that the guard admitted come first.
  struct HeldBlock {
    int64_t key;  // of its group and first tile
    int64_t admitted;
  };

  // Returns how many tiles the guard admits.
  int64_t TransformBlock(const ConvData& data, IndexRange tiles) {
    std::fill_n(zeros_, t_.inputs, 0.0F);
    int64_t admitted = 0;
    int64_t refused = tiles.size();
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const TilePlace place = t_.PlaceOf(tile);
      float* points = inputs_ + (admitted * tile_stride_);
      const float peak = t_.tile.is_bf16 ? TransformAndRound(data, place, points)
                                         : TransformInput(data, place, points, input_stride_);
      const bool is_admitted = !data.has_direct_weights || guard_.Admits(data, place, peak);
      places_[is_admitted ? admitted++ : --refused] = place;
    }
    return admitted;
  }

  // The pixels of a piece, from its top left one on. `sheet` is null in the padding.
  void Locate(const float* sheet, int64_t top, int64_t left, TilePixels& pixels) const {
    const WindowAxis& rows = t_.rows.axis;
    const WindowAxis& columns = t_.columns.axis;
    const int64_t channels = t_.x_stride();
    const IndexRange inside =
        StepsInside(left, columns.dilation, TilePoints(t_.tile.width), columns.input);
    pixels.columns = inside;
    const int64_t first = left + (inside.begin * columns.dilation);
    const uint64_t limit = sheet != nullptr && inside.size() > 0 ? rows.input : 0;
    for (int64_t i = 0, row = top; i < TilePoints(t_.tile.height); ++i, row += rows.dilation) {
      const bool is_inside = static_cast<uint64_t>(row) < limit;
      pixels.lines[i] = is_inside ? sheet + (((row * columns.input) + first) * channels) : zeros_;
      pixels.steps[i] = is_inside ? columns.dilation * channels : 0;
    }
  }

  // Returns the tile's peak.
  float TransformInput(const ConvData& data, TilePlace place, float* points,
                       int64_t point_stride) const {
    const WindowAxis& rows = t_.rows.axis;
    const WindowAxis& columns = t_.columns.axis;
    const float* channel_weights =
        data.has_direct_weights ? data.packed_weights + t_.channel_weights_offset() : zeros_;
    TilePixels pixels;  // NOLINT(cppcoreguidelines-pro-type-member-init): Locate fills it.
    float peak = 0;
    for (int64_t tap = 0; tap < t_.sheets.kernel; ++tap) {
      const float* sheet = t_.SheetAt(data.x, place, tap);
      for (int64_t row_piece = 0; row_piece < t_.rows.pieces; ++row_piece) {
        for (int64_t piece = 0; piece < t_.columns.pieces; ++piece, points += t_.inputs) {
          Locate(sheet, rows.InputAt(place.row, row_piece * kPieceTaps),
                 columns.InputAt(place.column, piece * kPieceTaps), pixels);
          const float own = TransformWinogradInput(t_.tile, pixels, channel_weights, t_.inputs,
                                                   points, point_stride);
          if (own > peak || std::isnan(own)) peak = own;
        }
      }
    }
    return peak;
  }

  float TransformAndRound(const ConvData& data, TilePlace place, float* points) const {
    const float peak = TransformInput(data, place, unrounded_, unrounded_stride_);
    std::array<const float*, kMaxTilePoints> rows;
    for (int i = 0; i < t_.tile.points(); ++i) rows[i] = unrounded_ + (i * unrounded_stride_);
    ActiveBf16Tiles().round_rows({.table = rows.data(), .run = t_.depth}, 0, t_.depth,
                                 {points, input_stride_, t_.tile.points()});
    return peak;
  }

  void Multiply(const float* weights, int64_t tiles, IndexRange chunk, const float* next_weights,
                std::span<const float> upcoming) const {
    GemmArgs product{.m = tiles,
                     .n = RoundUpTo(chunk.size(), kPanelColumns / 2),
                     .k = t_.depth,
                     .a = inputs_,
                     .a_stride = tile_stride_,
                     .packed_b = weights + (chunk.begin * t_.weight_rows()),
                     .c = products_,
                     .c_stride = t_.chunk,
                     .next_packed_b = next_weights,
                     .is_bf16 = t_.tile.is_bf16,
                     .is_a_rounded = t_.tile.is_bf16,
                     .has_finite_b = true,
                     .scratch = sweep_scratch_,
                     .upcoming = upcoming};
    // A point of a small tile sums only four pixels, so it keeps many of their zeros. Few tiles
    // wait for their weights anyway.
    if (t_.tile.height == 2 && tiles >= kMinSparseTiles)
      product.sparse_share = SparseShareOf(product);
    GemmEach(product, {t_.tile.points(), input_stride_, t_.point_weights(), product_stride_});
  }

  WinogradOutput OutputOf(const ConvData& data, int64_t index, IndexRange chunk) const {
    const TilePlace place = places_[index];
    const int64_t at = t_.OutputAt(place, 0, 0) + chunk.begin;
    return {.points = products_ + (index * t_.chunk),
            .point_stride = product_stride_,
            .channels = chunk.size(),
            .height = t_.rows.OutputsInside(place.row),
            .width = t_.columns.OutputsInside(place.column),
            .row_stride = t_.rows.axis.dilation * t_.columns.axis.output * t_.y_stride(),
            .pixel_stride = t_.columns.axis.dilation * t_.y_stride(),
            .bias = data.bias != nullptr ? data.bias + chunk.begin : nullptr,
            .residual = data.residual != nullptr ? data.residual + at : nullptr,
            .y = data.y + at};
  }

  const Tiling& t_;
  int64_t most_tiles_;
  int64_t tile_stride_;
  int64_t input_stride_;
  int64_t product_stride_;
  HeldBlock* held_;
  TilePlace* places_;
  float* zeros_;
  int64_t unrounded_stride_;
  float* unrounded_;  // one tile's points, for products in bfloat16
  std::byte* sweep_scratch_;
  float* inputs_;
  float* products_;
  WinogradGuard guard_;
};

class Winograd final : public ConvMethod {
 public:
  constexpr explicit Winograd(WinogradTile tile) : tile_(tile) {}

  WinogradTile tile() const { return tile_; }

  bool Supports(const ConvShape& shape) const override {
    if (shape.window.axes.size() > 3) return false;
    if (std::min(shape.group_inputs(), shape.group_outputs()) < kMinChannels) return false;
    const auto suits = [](const WindowAxis& axis, int outputs) {
      return axis.stride == 1 && (outputs == 1) == (axis.kernel == 1);
    };
    return suits(shape.window.BeforeLast(1), tile_.height) &&
           suits(shape.window.last(), tile_.width);
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return shape.groups * Tiling(shape, tile_).packed_size();
  }

  int64_t ReadSize(const ConvShape& shape) const override {
    return shape.groups * Tiling(shape, tile_).direct_offset();
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const Tiling t(shape, tile_);
    for (int64_t group = 0; group < t.groups; ++group) {
      PackWinogradWeights(shape, tile_, weights + (group * t.outputs * t.inputs * t.taps),
                          packed + (group * t.packed_size()));
    }
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    return threads * WorkerBytes<Worker>(Tiling(shape, tile_));
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const Tiling t(shape, tile_);
    const int threads = ThreadsWorthUsing(pool, t.multiply_adds());
    const int64_t chunks = DivideUp(t.outputs, t.chunk);
    int64_t blocks = DivideUp(t.tiles, BlockTiles(t));
    // Threads share out the weights where blocks are few, and each transforms the input for itself.
    if (blocks > threads || blocks * t.groups * chunks % threads != 0) {
      blocks =
          std::max(blocks, std::min(RoundUpTo(blocks, threads), t.tiles / ActiveFloatTiles().rows));
    }
    const size_t worker_bytes = WorkerBytes<Worker>(t);
    const auto worker_at = [&](int index) {
      ScratchCursor scratch(data.scratch + (index * worker_bytes));
      return Worker(scratch, t);
    };
    for (int i = 0; i < (threads > 1 ? pool->size() : 1); ++i) worker_at(i).Reset();
    const int64_t lines_read =
        shape.window.axes.size() == 3 ? t.sheets.kernel : TilePoints(tile_.height);
    const int64_t block_tasks = t.groups * chunks;
    RunTasks(pool, threads, blocks * block_tasks, [&](int64_t task, int worker) {
      const int64_t block = task / block_tasks;
      const IndexRange tiles{t.tiles * block / blocks, t.tiles * (block + 1) / blocks};
      const int64_t group = task % block_tasks / chunks;
      const int64_t column = task % chunks * t.chunk;
      const int64_t next = (task + 1) % block_tasks;
      ConvData part = data;
      part.x += group * t.inputs;
      part.packed_weights += group * t.packed_size();
      part.y += group * t.outputs;
      if (data.bias != nullptr) part.bias += group * t.outputs;
      if (data.residual != nullptr) part.residual += group * t.outputs;
      part.upcoming = next == 0 ? InputAfter(shape, data, tiles, t.tiles, lines_read)
                                : std::span<const float>();
      worker_at(worker).Run(part, group, tiles, {column, std::min(t.outputs, column + t.chunk)},
                            data.packed_weights + (next / chunks * t.packed_size()) +
                                (next % chunks * t.chunk * t.weight_rows()));
    });
  }

 private:
  WinogradTile tile_;
};

const Winograd& WinogradFor(ConvAlgorithm algorithm) {
  static constexpr Winograd kSmall({2, 2});
  static constexpr Winograd kLarge({4, 4});
  static constexpr Winograd kFlat({1, 4});
  static constexpr Winograd kTall({4, 1});
  static constexpr Winograd kRounded({2, 2, /*is_bf16=*/true});
  if (algorithm == ConvAlgorithm::kWinogradBf16) return kRounded;
  if (algorithm == ConvAlgorithm::kWinograd2x2) return kSmall;
  if (algorithm == ConvAlgorithm::kWinograd4x1) return kTall;
  return algorithm == ConvAlgorithm::kWinograd4x4 ? kLarge : kFlat;
}

}  // namespace

const ConvMethod& WinogradMethod(ConvAlgorithm algorithm) { return WinogradFor(algorithm); }

WinogradWork CountWinogradWork(ConvAlgorithm algorithm, const ConvShape& shape) {
  const Tiling t(shape, WinogradFor(algorithm).tile());
  const int axes = t.tile.axes();
  // Finding and checking a tile's pixels is like transforming so many more channels.
  const int64_t overhead = (axes == 1 ? 240 : 32) * t.sheets.kernel;
  const int64_t channels = (t.depth / t.inputs * RoundUpTo(t.inputs, kPanelColumns)) +
                           RoundUpTo(t.outputs, kPanelColumns) + overhead;
  return {t.multiply_adds(), static_cast<double>(t.tiles * t.tile.points()) *
                                 static_cast<double>(axes * channels * t.groups)};
}

}  // namespace openatc
