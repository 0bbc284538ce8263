#include "kernels/int/int_winograd.h"

#include <algorithm>

#include "kernels/conv/conv_methods.h"
#include "kernels/int/int_conv_parts.h"
#include "kernels/int/int_gemm_tile.h"
#include "kernels/int/int_winograd_steps.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/isa.h"
#include "kernels/simd/vnni.h"

namespace openatc {

#ifdef __x86_64__
namespace {

namespace w = int_winograd;

// The transformed inputs of a block of tiles stay in L2, beside a chunk's weights.
constexpr int64_t kBlockBytes = 560 << 10;
constexpr int64_t kMaxInputs = 256;
// Cycles, as measured on Zen 5.
constexpr double kByteProductCycles = 1.0 / 118;
constexpr double kHalfProductCycles = 1.0 / 57;
constexpr double kWeightCycles = 4.5;  // for a filter of one input and output
constexpr double kTileInputCycles = 4;
constexpr double kTileOutputCycles = 10;

// A task is some chunks of output channels, for a block of tiles.
struct Plan {
  Plan(const ConvShape& conv, int threads)
      : shape(conv),
        steps(conv.input_channels / kIntStep),
        rows(DivideUp(conv.window.axes[0].output, w::kTileSide)),
        columns(DivideUp(conv.window.axes[1].output, w::kTileSide)),
        tiles(conv.window.batch * rows * columns),
        chunks(DivideUp(conv.output_channels, w::kChunkColumns)) {
    const int64_t strips =
        std::max<int64_t>(1, kBlockBytes / (strip_words() * int64_t{sizeof(int32_t)}));
    blocks = DivideUp(tiles, strips * w::kStripTiles);
    // Threads that share a block each transform its inputs, which costs less than the weights.
    if (blocks < threads && chunks % threads == 0) {
      parts = threads;
    } else {
      blocks = std::min(tiles, RoundUpTo(blocks, threads));
    }
  }

  int64_t strip_words() const { return w::kPoints * w::InputPointWords(steps); }

  bool Pays() const {
    const auto inputs = static_cast<double>(shape.input_channels);
    const auto outputs = static_cast<double>(chunks * w::kChunkColumns);
    const double tile = (w::kPoints * inputs * outputs * kHalfProductCycles) +
                        (static_cast<double>(parts * RoundUpTo(steps, w::kGroupSteps) * kIntStep) *
                         kTileInputCycles) +
                        (outputs * kTileOutputCycles);
    return (static_cast<double>(tiles) * tile) +
               (static_cast<double>(blocks) * inputs * outputs * kWeightCycles) <
           shape.multiply_adds() * kByteProductCycles;
  }

  const ConvShape& shape;
  int64_t steps;
  int64_t rows;  // of tiles, in an image
  int64_t columns;
  int64_t tiles;
  int64_t chunks;
  int64_t blocks;
  int64_t parts = 1;
};

bool Suits(const ConvShape& shape) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return shape.groups == 1 && shape.window.axes.size() == 2 &&
         std::ranges::all_of(shape.window.axes, is_plain) && shape.input_channels % kIntStep == 0 &&
         shape.input_channels <= kMaxInputs && shape.multiply_adds() > 0 &&
         ActiveIsa() >= Isa::kAvx512 && HasVnni() && !HasAmx();
}

// One thread's scratch, and its steps.
class Worker {
 public:
  Worker(ScratchCursor& scratch, const Plan& plan)
      : p_(plan),
        padding_(scratch.Take<uint8_t>(plan.shape.input_channels)),
        inputs_(scratch.Take<int32_t>(DivideUp(DivideUp(plan.tiles, plan.blocks), w::kStripTiles) *
                                      plan.strip_words())),
        weights_(scratch.Take<int32_t>(w::kPoints * w::WeightPointWords(plan.steps))),
        sums_(scratch.Take<int32_t>(w::kPoints * w::kSumPointWords)),
        lines_(scratch.Take<int32_t>(w::kTileSide * kLineWords)) {}

  void Run(const IntConvData& data, IndexRange tiles, IndexRange chunks) const {
    const int64_t strips = DivideUp(tiles.size(), w::kStripTiles);
    const auto strip_at = [&](int64_t i) {
      return IndexRange{tiles.begin + (tiles.size() * i / strips),
                        tiles.begin + (tiles.size() * (i + 1) / strips)};
    };
    std::fill_n(padding_, p_.shape.input_channels, data.padding);
    for (int64_t i = 0; i < strips; ++i)
      TransformStrip(data.x, strip_at(i), inputs_ + (i * p_.strip_words()));
    const IntLayout layout(9 * p_.shape.input_channels, p_.shape.output_channels);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      for (int64_t i = 0; i < w::kChunkPanels; ++i) {
        // A last chunk of one panel multiplies it twice.
        const int64_t panel = std::min((chunk * w::kChunkPanels) + i, layout.panels - 1);
        w::TransformWeights(data.packed_weights + layout.PanelAt(panel), p_.steps,
                            weights_ + (i * kPanelColumns));
      }
      for (int64_t i = 0; i < strips; ++i) {
        w::MultiplyPoints(inputs_ + (i * p_.strip_words()), weights_, p_.steps, strip_at(i).size(),
                          sums_);
        FinishStrip(data.epilogue, strip_at(i), chunk * w::kChunkColumns);
      }
    }
  }

 private:
  // So many neighbouring tiles are finished together.
  static constexpr int64_t kRunTiles = IntSums::kMaxRows / w::kTileSide;
  static constexpr int64_t kLineWords = IntSums::kMaxRows * IntSums::kStride;

  // Of a tile's first output pixel.
  struct Place {
    int64_t image;
    int64_t row;
    int64_t column;
  };
  Place PlaceOf(int64_t tile) const {
    const int64_t line = tile / p_.columns;
    return {line / p_.rows, line % p_.rows * w::kTileSide, tile % p_.columns * w::kTileSide};
  }

  void TransformStrip(const uint8_t* x, IndexRange tiles, int32_t* to) const {
    const WindowAxis& down = p_.shape.window.axes[0];
    const WindowAxis& across = p_.shape.window.axes[1];
    const int64_t channels = p_.shape.input_channels;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, to += w::kGroupSteps) {
      const Place place = PlaceOf(tile);
      const int64_t left = across.InputAt(place.column, 0);
      std::array<const uint8_t*, w::kPoints> pixels{};
      for (int i = 0; i < w::kPointSide; ++i) {
        const int64_t row = down.InputAt(place.row, i);
        const uint64_t width = row >= 0 && row < down.input ? across.input : 0;
        const int64_t first = (((place.image * down.input) + row) * across.input) + left;
        for (int j = 0; j < w::kPointSide; ++j) {
          pixels[(i * w::kPointSide) + j] =
              static_cast<uint64_t>(left + j) < width ? x + ((first + j) * channels) : padding_;
        }
      }
      w::TransformInputs(pixels, p_.steps, to);
    }
  }

  void FinishStrip(const IntConvEpilogue& epilogue, IndexRange tiles, int64_t channel) const {
    const int64_t height = p_.shape.window.axes[0].output;
    const int64_t width = p_.shape.window.axes[1].output;
    const int64_t channels = p_.shape.output_channels;
    IntConvFinisher* const finish = SelectFinisher(epilogue);
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      const Place place = PlaceOf(tile);
      count = std::min({kRunTiles, tiles.end - tile, p_.columns - (place.column / w::kTileSide)});
      for (int64_t i = 0; i < count; ++i) {
        w::TransformSums(sums_ + ((tile - tiles.begin + i) * w::kChunkColumns),
                         lines_ + (i * w::kTileSide * IntSums::kStride), kLineWords);
      }
      for (int64_t i = 0; i < std::min<int64_t>(w::kTileSide, height - place.row); ++i) {
        const GemmBlock block{
            .row = (((place.image * height) + place.row + i) * width) + place.column,
            .rows = std::min(count * w::kTileSide, width - place.column),
            .column = channel,
            .columns = std::min(w::kChunkColumns, channels - channel)};
        finish(epilogue, channels, {block, lines_ + (i * kLineWords)});
      }
    }
  }

  const Plan& p_;
  uint8_t* padding_;  // one pixel
  int32_t* inputs_;
  int32_t* weights_;
  int32_t* sums_;
  int32_t* lines_;
};

}  // namespace

size_t IntWinogradScratchBytes(const ConvShape& shape, int threads) {
  if (!Suits(shape)) return 0;
  const Plan plan(shape, threads);
  return plan.Pays() ? threads * WorkerBytes<Worker>(plan) : 0;
}

bool ConvolveIntWinograd(const ConvShape& shape, const IntConvData& data, ThreadPool* pool) {
  if (data.weight_zero_points != nullptr || !Suits(shape)) return false;
  const int threads = pool != nullptr ? pool->size() : 1;
  const Plan plan(shape, threads);
  if (!plan.Pays() ||
      !w::HasSmallSums(data.packed_weights, DivideUp(shape.output_channels, kPanelColumns),
                       plan.steps)) {
    return false;
  }
  const size_t worker_bytes = WorkerBytes<Worker>(plan);
  RunTasks(pool, threads, plan.blocks * plan.parts, [&](int64_t task, int worker) {
    const auto share = [](int64_t size, int64_t index, int64_t count) {
      return IndexRange{size * index / count, size * (index + 1) / count};
    };
    ScratchCursor scratch(data.scratch + (worker * worker_bytes));
    Worker(scratch, plan)
        .Run(data, share(plan.tiles, task / plan.parts, plan.blocks),
             share(plan.chunks, task % plan.parts, plan.parts));
  });
  return true;
}
#else
size_t IntWinogradScratchBytes(const ConvShape& /*shape*/, int /*threads*/) { return 0; }

bool ConvolveIntWinograd(const ConvShape& /*shape*/, const IntConvData& /*data*/,
                         ThreadPool* /*pool*/) {
  return false;
}
#endif

}  // namespace openatc
