#include "kernels/conv/chunk_tiles.h"

#include <array>
#include <utility>

#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/chunk_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/bf16-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
#if HWY_TARGET > HWY_AVX2
ChunkTiles SelectTiles(const WindowAxis& /*axis*/) { return {}; }
#else
namespace {

constexpr int64_t kChannels = HWY_TARGET == HWY_AVX3 ? 48 : 32;
constexpr int kStep = kChunkPixelStep;
constexpr int kLongRun = HWY_TARGET == HWY_AVX2 ? kStep : 2 * kStep;

constexpr int kExpandedPixels = HWY_TARGET == HWY_AVX2 ? 6 : 8;
constexpr int kExpandedVectors = HWY_TARGET == HWY_AVX2 ? 2 : 3;

// This stays between the stores around it. On Zen 5, a store takes a multiplier's turn unless its
// value has just been computed.
HWY_INLINE Floats ClipInOrder(Floats x, Floats low, Floats high) {
  auto raw = x.raw;
  asm volatile("vmaxps %0, %1, %0; vminps %0, %2, %0"
               : "+v"(raw)
               : "v"(low.raw), "v"(high.raw)
               : "memory");
  return {raw};
}

// `tiles` of them, from a pixel and a channel on.
template <bool kIsBf16, int kPixels, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void ExpandTiles(const ExpandedLine& l, int64_t pixel, int64_t tiles,
                                               int64_t channel) {
  const int64_t run = l.run;
  const int64_t step = l.x_step;
  const int64_t x_line = l.x_line;
  const int64_t window = l.window_lines * x_line;
  const int64_t depth = l.window_lines * run;
  const int64_t panel_stride = depth * kPanelColumns;
  const float* const weights = l.weights + (channel * depth);
  const Floats low = Splat(l.activation.low);
  const Floats high = Splat(l.activation.high);
  Floats bias[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t c = channel + (v * kLanes);
    // A plain sum starts at +0, so a bias of -0 does not show.
    bias[v] =
        Splat(0) + (l.bias != nullptr ? EdgeVector(l.channels - c).Load(l.bias + c) : Splat(0));
  }
  const float* const first = l.x + (pixel * step);
  float* y = l.y + (pixel * kChannels) + channel;
#pragma GCC unroll 1
  for (int64_t tile = 0; tile < tiles; ++tile, y += kPixels * kChannels) {
    const float* x = first + (tile * kPixels * step);

    Floats sums[kPixels][kVectors];
    const float* a[kPixels];
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) {
      a[p] = x + (p * step);
      Opaque(a[p]);
      PrefetchToL1(reinterpret_cast<uintptr_t>(a[p]) + (window * sizeof(float)));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[p][v] = bias[v];
    }
    const float* b = weights;
    int64_t k = 0;
    int64_t end = run;
#pragma GCC unroll 1
    while (true) {
      Floats w[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        w[v] = LoadFloats(b + (v * kLanes / kPanelColumns * panel_stride) +
                          (v * kLanes % kPanelColumns));
      }
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        const Floats value = Splat(a[p][k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          kIsBf16 ? AccumulatePairs(value, w[v], sums[p][v]) : Accumulate(value, w[v], sums[p][v]);
        }
      }
      Opaque(b += kPanelColumns);
      Opaque(++k);
      if (HWY_UNLIKELY(k == end)) {
        k += x_line - run;
        end += x_line;
        if (k == window) break;
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kPixels * kVectors; ++i) {
      StoreFloats(ClipInOrder(sums[i / kVectors][i % kVectors], low, high),
                  y + (i / kVectors * kChannels) + (i % kVectors * kLanes));
    }
  }
}

template <bool kIsBf16, int kPixels>
constexpr auto kByVectors = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{ExpandTiles<kIsBf16, kPixels, kIndex + 1>...};
}(std::make_integer_sequence<int, kExpandedVectors>());

template <bool kIsBf16>
void ExpandLine(const ExpandedLine& l) {
  static constexpr auto kByPixels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{kByVectors<kIsBf16, kIndex + 1>...};
  }(std::make_integer_sequence<int, kExpandedPixels>());
  const auto pixels = static_cast<uint32_t>(l.pixels);
  const uint32_t tiles = (pixels + kExpandedPixels - 1) / kExpandedPixels;
  const uint32_t few = pixels / tiles;
  const uint32_t long_tiles = pixels % tiles;
  for (int64_t c = 0; c < l.channels; c += kExpandedVectors * kLanes) {
    const int64_t last = std::min<int64_t>(kExpandedVectors, DivideUp(l.channels - c, kLanes)) - 1;
    if (long_tiles > 0) kByPixels[few][last](l, 0, long_tiles, c);
    kByPixels[few - 1][last](l, int64_t{long_tiles} * (few + 1), tiles - long_tiles, c);
  }
  ActivateTile(l.activation.rest, l.y, l.pixels, RoundUpTo(l.channels, kLanes), kChannels);
}

struct FloatWriter {
  static HWY_INLINE float* At(float* y, int64_t channel) { return y + channel; }
  HWY_INLINE void Store(Floats value, float* to) const { edge.Store(value, to); }
  EdgeVector edge;
};

#if HWY_TARGET == HWY_AVX3
struct WordWriter {
  static HWY_INLINE float* At(float* y, int64_t channel) { return y + (channel / 2); }
  // The lanes past the last channel become zeros, which fill the last word.
  HWY_INLINE void Store(Floats value, float* to) const {
    __m256i words;
    asm("vcvtneps2bf16 %1, %0%{%2%}%{z%}" : "=v"(words) : "v"(value.raw), "Yk"(edge.mask));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), words);
  }
  EdgeVector edge;
};
#endif

// Each input pixel is loaded once, and serves every output that it reaches.
template <int kTaps, int kStride, int kPixels, typename Store>
HWY_INLINE void FilterPixels(std::span<const float* const> inputs, int64_t at, const float* weights,
                             Floats bias, const Store& store) {
  Floats sums[kPixels];
#pragma GCC unroll 16
  for (Floats& sum : sums) sum = bias;
#pragma GCC unroll 1
  for (const float* line : inputs) {
    Floats w[kTaps];
#pragma GCC unroll 8
    for (Floats& weight : w) weight = LoadFloats(std::exchange(weights, weights + kPanelColumns));
    Opaque(line += at);
#pragma GCC unroll 32
    for (int i = 0; i < ((kPixels - 1) * kStride) + kTaps; ++i) {
      const Floats value = LoadFloats(line + (i * kChannels));
#pragma GCC unroll 16
      for (int p = 0; p < kPixels; ++p) {
        const int tap = i - (p * kStride);
        if (tap >= 0 && tap < kTaps) Accumulate(value, w[tap], sums[p]);
      }
    }
  }
#pragma GCC unroll 16
  for (int p = 0; p < kPixels; ++p) store(sums[p], p);
}

template <int kTaps, int kStride, typename Writer>
[[gnu::flatten]] void FilterLine(const FilteredLine& l) {
  const int64_t y_stride = l.y_stride;
  const Floats low = Splat(l.activation.low);
  const Floats high = Splat(l.activation.high);
  for (int64_t c = 0; c < l.channels; c += kLanes) {
    const Writer writer{EdgeVector(l.channels - c)};
    const float* weights = l.weights + (c / kPanelColumns * l.panel_stride) + (c % kPanelColumns);
    const Floats bias = l.bias != nullptr ? writer.edge.Load(l.bias + c) : Splat(0);
    float* to = Writer::At(l.y, c);
    const auto store = [&](Floats sum, int) HWY_ATTR {
      writer.Store(ClipInOrder(sum, low, high), to);
      Opaque(to += y_stride);
    };
    int64_t left = l.pixels;
    int64_t at = c;
    for (; left >= kLongRun; left -= kLongRun, at += kLongRun * kStride * kChannels) {
      FilterPixels<kTaps, kStride, kLongRun>(l.inputs, at, weights, bias, store);
    }
    for (; left > 0; left -= kStep, at += kStep * kStride * kChannels) {
      FilterPixels<kTaps, kStride, kStep>(l.inputs, at, weights, bias,
                                          [&](Floats sum, int p) HWY_ATTR {
                                            if (p < left) store(sum, p);
                                          });
    }
  }
  ActivateTile(l.activation.rest, l.y, l.pixels, l.channels, l.y_stride);
}

template <int kTaps, int kStride>
ChunkTiles TilesOf() {
  ChunkTiles tiles{.channels = kChannels,
                   .band_floats = (HWY_TARGET == HWY_AVX3 ? 100 : 48) << 10,
                   .expand = ExpandLine</*kIsBf16=*/false>,
                   .filter = FilterLine<kTaps, kStride, FloatWriter>};
#if HWY_TARGET == HWY_AVX3
  if (ThisCpu().avx512_bf16) {
    tiles.expand_words = ExpandLine</*kIsBf16=*/true>;
    tiles.filter_to_words = FilterLine<kTaps, kStride, WordWriter>;
  }
#endif
  return tiles;
}

ChunkTiles SelectTiles(const WindowAxis& axis) {
  if (axis.kernel == 3) return axis.stride == 1 ? TilesOf<3, 1>() : TilesOf<3, 2>();
  return axis.stride == 1 ? TilesOf<5, 1>() : TilesOf<5, 2>();
}

}  // namespace
#endif
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

ChunkTiles SelectChunkTiles(const WindowAxis& axis) { return SIMD_DISPATCH(SelectTiles)(axis); }

}  // namespace openatc
#endif
