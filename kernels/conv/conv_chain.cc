#include "kernels/conv/conv_chain.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/conv/conv_cost.h"
#include "kernels/conv/conv_methods.h"
#include "kernels/conv/winograd_tiling.h"
#include "kernels/simd/parallel.h"
#include "kernels/vector/scale_rows.h"
#include "kernels/vector/transpose.h"

namespace openatc {
namespace {

using Stage = ChainShape::Stage;

// What a band's buffers should hold.
constexpr int64_t kBandFloats = 16 << 10;
// Each band reads all the weights, and has enough pixels to hide that.
constexpr int64_t kNearWeightFloats = 128 << 10;
constexpr int64_t kPixelsForNearWeights = 96;
constexpr int64_t kPixelsForFarWeights = 240;
constexpr int64_t kRowsPerOverlap = 4;
constexpr int64_t kWinogradPixelFactor = 4;
constexpr int64_t kBandsPerThread = 4;

bool TransposesInput(const Stage& first) {
  return first.shape.is_x_planar && !first.shape.has_pixel_lanes;
}

bool TransposesOutput(const Stage& last) {
  return last.shape.is_y_planar && (!last.shape.has_pixel_lanes || IsTransposed(last.algorithm));
}

// Where windows overlap, the product would round each value once for each.
bool RoundsInput(const ChainShape& chain) {
  const auto& [algorithm, shape] = chain.stages.front();
  return algorithm == ConvAlgorithm::kDirectBf16 && !chain.is_scaled && !shape.is_x_planar &&
         shape.groups == 1 && shape.input_channels % 2 == 0 &&
         shape.window.taps() * shape.input_channels <= 2 * kBf16SliceDepth &&
         shape.window.taps() * shape.window.output_pixels() > 3 * shape.window.input_pixels() / 2 &&
         MultipliesRoundedRows();
}

// With one axis, bands of a pointwise layer may start at any pixel.
void Flatten(SlidingWindow& window) {
  const int64_t pixels = window.output_pixels();
  window.axes.assign(1, {.input = pixels, .output = pixels});
}

// The inputs that some outputs read. It is empty only if the axis is.
IndexRange InputsOf(const WindowAxis& axis, IndexRange outputs, ConvAlgorithm algorithm) {
  const bool is_transposed = IsTransposed(algorithm);
  // Winograd's rounding depends on its whole pieces, and must not depend on the bands.
  const int64_t taps =
      IsWinograd(algorithm) && axis.kernel > 1 ? RoundUpTo(axis.kernel, kPieceTaps) : axis.kernel;
  const int64_t reach = (taps - 1) * axis.dilation;
  const int64_t begin = is_transposed
                            ? DivideUp(outputs.begin + axis.pad_begin - reach, axis.stride)
                            : axis.InputAt(outputs.begin, 0);
  const int64_t last = is_transposed ? (outputs.end - 1 + axis.pad_begin) / axis.stride
                                     : axis.InputAt(outputs.end - 1, 0) + reach;
  if (axis.input == 0) return {};
  const int64_t first = std::clamp<int64_t>(begin, 0, axis.input - 1);
  return {first, std::clamp(last + 1, first + 1, axis.input)};
}

// Between [images][pixels][channels], which is dense, and planes that are `plane` floats apart.
template <bool kToPlanes>
void TransposeImages(const float* from, float* to, int64_t images, int64_t pixels, int64_t channels,
                     int64_t plane, ThreadPool* pool) {
  if (plane == pixels) {
    const std::array dims = {images, kToPlanes ? pixels : channels, kToPlanes ? channels : pixels};
    return Transpose(from, to, sizeof(float), dims, std::array<int64_t, 3>{0, 2, 1}, pool);
  }
  if (kToPlanes) return TransposeFloats(from, pixels, channels, channels, to, plane);
  TransposeFloats(from, channels, pixels, plane, to, channels);
}

}  // namespace

class ConvChain::Band {
 public:
  Band(ScratchCursor& scratch, const ConvChain& chain, int64_t index)
      : chain_(chain.shape_), stages_(chain.shape_.stages) {
    const SlidingWindow& whole = first().shape.window;
    const int64_t image_band = index / chain.row_bands_ / chain.group_bands_;
    if (chain.group_bands_ > 1) {
      TakeGroups(index / chain.row_bands_ % chain.group_bands_ * chain.band_groups_,
                 chain.band_groups_);
    }
    images_ = {whole.batch * image_band / chain.image_bands_,
               whole.batch * (image_band + 1) / chain.image_bands_};
    for (Stage& stage : stages_) stage.shape.window.batch = images_.size();
    if (chain.row_bands_ > 1) TakeRows(index % chain.row_bands_, chain.row_bands_, chain.row_step_);

    ConvShape& entry = stages_.front().shape;
    if (RoundsInput(chain_)) {
      entry.is_x_rounded = true;
      entry.input_channels /= 2;
    }
    if (chain_.gathers || entry.is_x_rounded || TransposesInput(first())) {
      staged_ =
          scratch.Take<float>(images_.size() * entry.window.input_pixels() * entry.input_channels);
      entry.is_x_planar = false;
    }
    if (TransposesOutput(last())) stages_.back().shape.is_y_planar = false;
    for (size_t i = 0; i < stages_.size() - (TransposesOutput(last()) ? 0 : 1); ++i) {
      results_[i] = scratch.Take<float>(images_.size() * entry.window.output_pixels() *
                                        stages_[i].shape.output_channels);
    }
    size_t bytes = 0;
    for (const Stage& stage : stages_) {
      bytes = std::max(bytes, ConvScratchBytes(stage.algorithm, stage.shape,
                                               chain.bands() > 1 ? 1 : chain.threads_));
    }
    scratch_ = scratch.Take<std::byte>(static_cast<int64_t>(bytes));
  }

  void Run(const ChainData& data, ThreadPool* pool) const {
    const ConvShape& entry = first().shape;
    const ConvShape& exit = last().shape;
    const int64_t x_plane = entry.window.input_pixels();
    const int64_t y_plane = exit.window.output_pixels();
    const float* x = data.x[0].first + (x_channel_ * x_plane) +
                     Offset(entry.is_x_planar, x_plane, data.x[0].pixel_stride, x_pixel_);
    const int64_t y_offset =
        (y_channel_ * y_plane) + Offset(exit.is_y_planar, y_plane, exit.output_channels, y_pixel_);
    const SlidingWindow& own = stages_.front().shape.window;
    if (chain_.gathers || stages_.front().shape.is_x_rounded) Gather(data, pool);
    if (TransposesInput(first())) {
      TransposeImages<false>(x, staged_, own.batch, own.input_pixels(),
                             stages_.front().shape.input_channels, x_plane, pool);
    }
    ConvData step{.x = staged_ != nullptr ? staged_ : x,
                  .scratch = scratch_,
                  .has_direct_weights = data.has_direct_weights,
                  .x_plane = x_plane,
                  .y_plane = y_plane};
    for (size_t i = 0; i < stages_.size(); step.x = step.y, ++i) {
      step.packed_weights = data.stages[i].packed_weights + weights_offset_;
      step.bias = data.stages[i].bias != nullptr ? data.stages[i].bias + y_channel_ : nullptr;
      step.activation = data.stages[i].activation;
      step.y = results_[i] != nullptr ? results_[i] : data.y + y_offset;
      if (i + 1 == stages_.size()) {
        if (data.residual != nullptr) step.residual = data.residual + y_offset;
        step.upcoming = Upcoming(data.x[0], x);
      }
      Convolve(stages_[i].algorithm, stages_[i].shape, step, pool);
    }
    if (TransposesOutput(last())) {
      TransposeImages<true>(step.y, data.y + y_offset, own.batch, own.output_pixels(),
                            stages_.back().shape.output_channels, y_plane, pool);
    }
  }

 private:
  const Stage& first() const { return chain_.stages.front(); }
  const Stage& last() const { return chain_.stages.back(); }

  void TakeGroups(int64_t first_group, int64_t count) {
    const ConvShape& whole = first().shape;
    ConvShape& own = stages_[0].shape;
    own.has_further_groups = true;
    const auto keep = [&](int64_t groups) {
      own.groups = groups;
      own.input_channels = groups * whole.group_inputs();
      own.output_channels = groups * whole.group_outputs();
    };
    if (first_group > 0) {
      keep(first_group);
      weights_offset_ = PackedConvSize(first().algorithm, own);
      x_channel_ = own.input_channels;
      y_channel_ = own.output_channels;
    }
    keep(std::min(count, whole.groups - first_group));
  }

  void TakeRows(int64_t index, int64_t count, int64_t step) {
    const SlidingWindow& whole = first().shape.window;
    const WindowAxis& axis = whole.axes[0];
    const auto cut = [&](int64_t i) {
      return std::min(axis.output, DivideUp(axis.output, step) * i / count * step);
    };
    const IndexRange outputs{cut(index), cut(index + 1)};
    const bool is_transposed = IsTransposed(first().algorithm);
    const IndexRange inputs = InputsOf(axis, outputs, first().algorithm);
    WindowAxis& own = stages_[0].shape.window.axes[0];
    own.input = inputs.size();
    own.output = outputs.size();
    own.pad_begin += is_transposed ? outputs.begin - (inputs.begin * axis.stride)
                                   : inputs.begin - (outputs.begin * axis.stride);
    x_pixel_ = axis.input > 0 ? whole.input_pixels() / axis.input * inputs.begin : 0;
    y_pixel_ = whole.output_pixels() / axis.output * outputs.begin;
    const int64_t pixels = stages_[0].shape.window.output_pixels();
    for (size_t i = 1; i < stages_.size(); ++i) {
      stages_[i].shape.window.axes[0] = {.input = pixels, .output = pixels};
    }
  }

  // Of the band in a whole tensor.
  int64_t Offset(bool is_planar, int64_t plane, int64_t channels, int64_t pixel) const {
    return (images_.begin * plane * channels) + (pixel * (is_planar ? 1 : channels));
  }

  // The next band's input follows this one's.
  std::span<const float> Upcoming(const ChannelRun& run, const float* x) const {
    const SlidingWindow& whole = first().shape.window;
    const int64_t pixels = images_.size() * stages_[0].shape.window.input_pixels();
    const int64_t left = ((whole.batch - images_.begin) * whole.input_pixels()) - x_pixel_ - pixels;
    if (first().shape.is_x_planar || left <= 1) return {};
    return {x + (pixels * run.pixel_stride),
            static_cast<size_t>(std::min(pixels, left - 1) * run.pixel_stride)};
  }

  void Gather(const ChainData& data, ThreadPool* pool) const {
    const int64_t channels = first().shape.input_channels;
    const int64_t pixels = stages_[0].shape.window.input_pixels();
    ForRanges(pool, images_.size() * pixels, channels / 4, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t image = images_.begin + (begin / pixels);
        const int64_t count = std::min(end - begin, pixels - (begin % pixels));
        const int64_t pixel =
            (image * first().shape.window.input_pixels()) + x_pixel_ + (begin % pixels);
        int64_t channel = 0;
        for (const ChannelRun& run : data.x) {
          const float* from = run.first + (pixel * run.pixel_stride);
          const int64_t at = (begin * channels) + channel;
          if (stages_.front().shape.is_x_rounded) {
            RoundRows(from, count, run.channels, run.pixel_stride,
                      reinterpret_cast<uint16_t*>(staged_) + at, channels);
          } else if (data.norm != nullptr) {
            const float* means = data.norm + channel;
            NormalizeRows(from, count, run.channels, run.pixel_stride,
                          {means, means + channels, means + (2 * channels)}, staged_ + at,
                          channels);
          } else {
            const float* scales = data.scales != nullptr
                                      ? data.scales + (image * data.scales_stride) + channel
                                      : nullptr;
            ScaleRows(from, count, run.channels, run.pixel_stride, scales, staged_ + at, channels);
          }
          channel += run.channels;
        }
        begin += count;
      }
    });
  }

  const ChainShape& chain_;
  llvm::SmallVector<Stage, kMaxChainStages> stages_;  // of this band alone
  IndexRange images_;
  int64_t x_pixel_ = 0;  // where it starts in its first image
  int64_t y_pixel_ = 0;
  int64_t x_channel_ = 0;
  int64_t y_channel_ = 0;
  int64_t weights_offset_ = 0;
  float* staged_ = nullptr;
  std::array<float*, kMaxChainStages> results_{};
  std::byte* scratch_;
};

ConvChain::ConvChain(ChainShape shape, int threads) : shape_(std::move(shape)), threads_(threads) {
  for (Stage& stage : shape_.stages) {
    const bool is_last = &stage == &shape_.stages.back();
    if (stage.shape.window.IsPointwise() && !IsTransposed(stage.algorithm))
      Flatten(stage.shape.window);
    stage.shape.has_pixel_lanes =
        !(is_last && shape_.has_residual) && PixelLanesAreFaster(stage.algorithm, stage.shape);
  }
  // A single channel is in both layouts, and takes the one that the kernel reads in place.
  ConvShape& entry = shape_.stages.front().shape;
  ConvShape& exit = shape_.stages.back().shape;
  if (entry.input_channels == 1) entry.is_x_planar = entry.has_pixel_lanes && !shape_.gathers;
  if (exit.output_channels == 1) {
    exit.is_y_planar = exit.has_pixel_lanes && !IsTransposed(shape_.stages.back().algorithm);
  }
  CutGroups();
  CutRows();
  for (int64_t i = 0; i < bands(); ++i) {
    worker_bytes_ = std::max(worker_bytes_, WorkerBytes<Band>(*this, i));
  }
}

// Such bands read whole planes, and no row twice.
void ConvChain::CutGroups() {
  const Stage& only = shape_.stages.front();
  const ConvShape& shape = only.shape;
  band_groups_ = shape.groups;
  if (shape_.stages.size() > 1 || !TransposesInput(only) || !TransposesOutput(only) ||
      IsTransposed(only.algorithm) || shape.group_inputs() == 0) {
    return;
  }
  // Each band lists every line's taps again, which takes nearly as long as one vector's products.
  const int64_t vectors =
      shape.output_channels >= 2 * kPanelColumns * kBandsPerThread * threads_ ? 2 : 1;
  const int64_t unit = IsChannelwise(only.algorithm)
                           ? vectors * kPanelColumns / shape.group_outputs()
                           : DivideUp(kPanelColumns, shape.group_inputs());
  const int64_t floats = (shape.window.input_pixels() * shape.group_inputs()) +
                         (shape.window.output_pixels() * shape.group_outputs());
  const int64_t wanted = RoundUpTo(DivideUp(floats * shape.groups, kBandFloats), threads_);
  const int64_t groups = std::min(shape.groups, RoundUpTo(DivideUp(shape.groups, wanted), unit));
  // A few bands that do not share out evenly would keep a thread waiting.
  const int64_t count = shape.window.batch * DivideUp(shape.groups, groups);
  if (count % threads_ != 0 && count < threads_ * kBandsPerThread) return;
  band_groups_ = groups;
  group_bands_ = DivideUp(shape.groups, band_groups_);
  if (group_bands_ > 1) image_bands_ = shape.window.batch;
}

void ConvChain::CutRows() {
  const Stage& first = shape_.stages.front();
  const SlidingWindow& window = first.shape.window;
  const int64_t pixels = window.output_pixels();
  const bool is_transposed = IsTransposed(first.algorithm);
  // Of one image.
  int64_t buffered = is_transposed ? pixels * first.shape.output_channels : 0;
  if (shape_.gathers || RoundsInput(shape_) || TransposesInput(first) || is_transposed) {
    buffered += window.input_pixels() * first.shape.input_channels;
  }
  int64_t weights = 0;
  for (const Stage& stage : shape_.stages) {
    const bool is_buffered = &stage != &shape_.stages.back() || TransposesOutput(stage);
    buffered += is_buffered ? pixels * stage.shape.output_channels : 0;
    weights += ConvReadSize(stage.algorithm, stage.shape);
  }
  if (buffered == 0) return;
  buffered /= group_bands_;
  weights /= group_bands_;

  const WindowAxis& axis = window.axes[0];
  // A band for each thread is better than none, which would pass every buffer between cores.
  int64_t least = weights <= kNearWeightFloats
                      ? kPixelsForNearWeights
                      : std::clamp(window.batch * pixels / threads_, kPixelsForNearWeights,
                                   kPixelsForFarWeights);
  row_step_ = window.axes.size() == 1 ? kPanelColumns : (IsDirect(first.algorithm) ? 1 : 2);
  if (IsWinograd(first.algorithm)) {
    least *= kWinogradPixelFactor;
    row_step_ = std::min(axis.dilation, axis.output) * std::max<int64_t>(row_step_, 4);
  }
  for (const WindowAxis& each : window.axes)
    least *= is_transposed ? std::min(each.stride, each.output) : 1;
  // Neighbouring bands both read the rows between them.
  const int64_t overlap = (axis.kernel - 1) * axis.dilation / (is_transposed ? 1 : axis.stride);
  const int64_t least_rows = std::max({row_step_, kRowsPerOverlap * std::min(overlap, axis.output),
                                       least / (pixels / axis.output)});
  const int64_t most_rows = std::max<int64_t>(1, axis.output / least_rows);
  if (group_bands_ > 1) {
    row_bands_ = std::min(most_rows, DivideUp(buffered, kBandFloats));
    return;
  }
  const int64_t most = most_rows > 1
                           ? window.batch * most_rows
                           : std::clamp<int64_t>(window.batch * pixels / least, 1, window.batch);
  // Threads share out a single band's steps, which serves them better than a few unequal bands.
  if (most < threads_) return;
  const int64_t wanted = std::max(DivideUp(window.batch * buffered, kBandFloats),
                                  threads_ > 1 ? threads_ * kBandsPerThread : 1);
  const int64_t count = std::min(most, RoundUpTo(wanted, threads_)) / threads_ * threads_;
  image_bands_ = std::min(count, window.batch);
  row_bands_ = std::min(most_rows, DivideUp(count, window.batch));
}

void ConvChain::Run(const ChainData& data, ThreadPool* pool) const {
  const auto run = [&](int64_t index, int worker, ThreadPool* own_pool) {
    ScratchCursor scratch(data.scratch + (worker * worker_bytes_));
    Band(scratch, *this, index).Run(data, own_pool);
  };
  if (bands() == 1) return run(0, 0, pool);
  RunTasks(pool, pool != nullptr ? pool->size() : 1, bands(),
           [&](int64_t index, int worker) { run(index, worker, nullptr); });
}

}  // namespace openatc
