// Depthwise convolution: a few output pixels at a time, across all channels.
#include "kernels/conv/depthwise.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kPixels = kDepthwisePixels;

// The window is taken in pieces of kTaps neighbouring taps. Each input pixel under a piece is
// loaded once, and serves every output that it reaches. Pieces of one tap suit any window.
template <int kTaps, int kStride>
class Block {
 public:
  static constexpr int kSpan = ((kPixels - 1) * kStride) + kTaps;

  // Points the table at the input pixels under each piece.
  static HWY_INLINE void Locate(const DepthwiseLine& line, int64_t position) {
    const WindowAxis axis = line.axis;
    const int64_t step = kTaps == 1 ? axis.stride : 1;
    const int64_t channels = line.channels;
    const float* zeros = line.zeros;
    const float** entries = line.table;
    for (int64_t kernel_line = 0; kernel_line < line.kernel_lines; ++kernel_line) {
      const float* x = line.lines[kernel_line];
      const uint64_t limit = x != nullptr ? axis.input : 0;
      for (int64_t tap = 0; tap < axis.kernel; tap += kTaps, entries += kSpan) {
        const int64_t first = axis.InputAt(position, tap);
        if (first >= 0 && static_cast<uint64_t>(first + ((kSpan - 1) * step)) < limit) {
          for (int i = 0; i < kSpan; ++i) entries[i] = x + ((first + (i * step)) * channels);
          continue;
        }
        for (int64_t i = 0, at = first; i < kSpan; ++i, at += step) {
          entries[i] = static_cast<uint64_t>(at) < limit ? x + (at * channels) : zeros;
        }
      }
    }
  }

  static HWY_INLINE void Compute(const DepthwiseLine& shared, int64_t pixels, float* y) {
    const DepthwiseLine line = shared;  // a copy, which the stores cannot change
    const int64_t taps = line.kernel_lines * line.axis.kernel;
    const float* const* table_end = line.table + (taps / kTaps * kSpan);
    ForEachVector(0, line.channels, [&](int64_t c, auto access) HWY_ATTR {
      Floats sums[kPixels];
      const Floats bias = access.Load(line.bias + c);
#pragma GCC unroll 8
      for (Floats& sum : sums) sum = bias;
      const int64_t lane = c & (kPanelColumns - 1);
      const float* weights = line.weights + ((c - lane) * taps) + lane;
      const float* const* entries = line.table;
#pragma GCC unroll 1
      do {
        AddPiece(entries, c, access, weights, sums);
        entries += kSpan;
        weights += kTaps * kPanelColumns;
      } while (entries != table_end);
      const Floats low = Splat(line.activation.low);
      const Floats high = Splat(line.activation.high);
      float* to = y + c;
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p, to += line.channels) {
        if (p < pixels) access.Store(Clip(sums[p], low, high), to);
      }
    });
  }

 private:
  template <typename Access>
  static HWY_INLINE void AddPiece(const float* const* entries, int64_t c, Access access,
                                  const float* weights, Floats (&sums)[kPixels]) {
    Floats w[kTaps];
#pragma GCC unroll 8
    for (int tap = 0; tap < kTaps; ++tap) w[tap] = LoadFloats(weights + (tap * kPanelColumns));
#pragma GCC unroll 32
    for (int i = 0; i < kSpan; ++i) {
      const Floats x = access.Load(entries[i] + c);
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        const int tap = i - (p * kStride);
        if (tap >= 0 && tap < kTaps) Accumulate(x, w[tap], sums[p]);
      }
    }
  }
};

template <int kTaps, int kStride>
[[gnu::flatten]] HWY_NOINLINE void RunBlocks(const DepthwiseLine& line, IndexRange positions,
                                             float* y) {
  for (int64_t at = positions.begin; at < positions.end; at += kPixels) {
    const int64_t pixels = std::min<int64_t>(kPixels, positions.end - at);
    Block<kTaps, kStride>::Locate(line, at);
    Block<kTaps, kStride>::Compute(line, pixels, y);
    if (line.activation.rest.kind != Activation::Kind::kNone) {
      ActivateTile(line.activation.rest, y, 1, pixels * line.channels, 0);
    }
    y += pixels * line.channels;
  }
}

}  // namespace

void RunDepthwiseLine(const DepthwiseLine& line, IndexRange positions, float* y) {
#if HWY_TARGET <= HWY_AVX2
  const auto is = [&axis = line.axis](int64_t kernel, int64_t stride) {
    return axis.dilation == 1 && axis.kernel == kernel && axis.stride == stride;
  };
  if (is(3, 1)) return RunBlocks<3, 1>(line, positions, y);
  if (is(3, 2)) return RunBlocks<3, 2>(line, positions, y);
  if (is(5, 1)) return RunBlocks<5, 1>(line, positions, y);
  if (is(7, 1)) return RunBlocks<7, 1>(line, positions, y);
#endif
  RunBlocks<1, 1>(line, positions, y);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

constexpr int64_t kTasksPerThread = 4;
// A depthwise multiply-add takes about as long as two of a matrix product.
constexpr double kRelativeCost = 2;

class Depthwise final : public ConvMethod {
 public:
  bool Supports(const ConvShape& shape) const override {
    return shape.groups > 1 && shape.groups == shape.input_channels &&
           shape.groups == shape.output_channels;
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return openatc::PackedSize(shape.window.taps(), shape.groups);
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const int64_t taps = shape.window.taps();
    PackB({weights, taps, shape.groups, 1, taps}, packed);
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    return threads * WorkerBytes<DepthwiseLine>(shape);
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const SlidingWindow& window = shape.window;
    const int64_t line_blocks = DivideUp(window.last().output, kDepthwisePixels);
    const int64_t blocks = window.output_lines() * line_blocks;
    const int threads = ThreadsWorthUsing(pool, kRelativeCost * shape.multiply_adds());
    const int64_t tasks = threads == 1 ? 1 : std::min(blocks, threads * kTasksPerThread);
    const size_t worker_bytes = WorkerBytes<DepthwiseLine>(shape);
    RunTasks(pool, threads, tasks, [&](int64_t task, int worker) {
      ScratchCursor scratch(data.scratch + (worker * worker_bytes));
      DepthwiseLine line(scratch, shape);
      line.Start(data.packed_weights, data.bias, data.activation);
      const int64_t end = blocks * (task + 1) / tasks;
      for (int64_t block = blocks * task / tasks; block < end;) {
        const int64_t first = block % line_blocks;
        const int64_t count = std::min(line_blocks - first, end - block);
        RunLine(window, data, block / line_blocks,
                {first * kDepthwisePixels,
                 std::min(line.axis.output, (first + count) * kDepthwisePixels)},
                line);
        block += count;
      }
    });
  }

 private:
  static void RunLine(const SlidingWindow& window, const ConvData& data, int64_t index,
                      IndexRange positions, const DepthwiseLine& line) {
    for (int64_t i = 0; i < line.kernel_lines; ++i) {
      const int64_t input = window.InputLine(index, i);
      line.lines[i] = input < 0 ? nullptr : data.x + (input * line.axis.input * line.channels);
    }
    line.Run(positions, data.y + (((index * line.axis.output) + positions.begin) * line.channels));
  }
};

}  // namespace

DepthwiseLine::DepthwiseLine(ScratchCursor& scratch, const ConvShape& shape)
    : axis(shape.window.last()),
      kernel_lines(shape.window.kernel_lines()),
      channels(shape.groups),
      lines(scratch.Take<const float*>(kernel_lines)),
      // Pieces of one tap need the most entries.
      table(scratch.Take<const float*>(shape.window.taps() * kDepthwisePixels)),
      zeros(scratch.Take<float>(channels)) {}

void DepthwiseLine::Start(const float* packed_weights, const float* channel_bias,
                          const Activation& whole) {
  std::fill_n(zeros, channels, 0.0F);
  weights = packed_weights;
  bias = channel_bias != nullptr ? channel_bias : zeros;
  activation = SplitActivation(whole);
}

void DepthwiseLine::Run(IndexRange positions, float* y) const {
  SIMD_DISPATCH(RunDepthwiseLine)(*this, positions, y);
}

const ConvMethod& DepthwiseMethod() {
  static constexpr Depthwise kMethod;
  return kMethod;
}

}  // namespace openatc
#endif
