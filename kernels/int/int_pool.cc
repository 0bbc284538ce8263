#include "kernels/int/int_pool.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_pool.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/levels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Raises dense pixels of `y` to those of `x`, which are `stride` bytes apart. Taking a maximum
// twice does no harm, so the last vector overlaps the one before it.
template <size_t kBytes>
HWY_INLINE void RaiseBy(const uint8_t* x, int64_t stride, uint8_t* y, int64_t pixels,
                        int64_t channels) {
  if constexpr (kBytes > 1) {
    if (channels < int64_t{kBytes}) return RaiseBy<kBytes / 4>(x, stride, y, pixels, channels);
  }
  const hn::CappedTag<uint8_t, kBytes> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  for (int64_t i = 0; i < channels; i += kStep) {
    const int64_t c = std::min(i, channels - kStep);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      uint8_t* to = y + (pixel * channels) + c;
      hn::StoreU(hn::Max(hn::LoadU(d, to), hn::LoadU(d, x + (pixel * stride) + c)), d, to);
    }
  }
}

void RaisePixels(const uint8_t* x, int64_t stride, uint8_t* y, int64_t pixels, int64_t channels) {
  RaiseBy<64>(x, stride, y, pixels, channels);
}

// Adds `pixels` pixels, less the zero point, to `totals`.
template <typename Total>
void AddPixels(const uint8_t* x, int64_t stride, int64_t pixels, int64_t channels,
               int32_t zero_point, Total* HWY_RESTRICT totals) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t c = 0; c < channels; ++c) totals[c] += x[(pixel * stride) + c] - zero_point;
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// A task covers this many channels at most, so that a global pool uses the threads too.
constexpr int64_t kBand = 256;

struct Averaging {
  template <typename Total>
  void Run(int64_t pixel, int64_t first_channel) const {
    const WindowAxis& axis = window.last();
    const int64_t count = std::min(kBand, channels - first_channel);
    const int64_t at = pixel % axis.output;
    const IndexRange taps = axis.TapsInside(at);
    Total totals[kBand];
    std::fill_n(totals, count, 0);
    for (int64_t i = 0; i < window.kernel_lines() && taps.size() > 0; ++i) {
      const int64_t line = window.InputLine(pixel / axis.output, i);
      if (line < 0) continue;
      const int64_t input = (line * axis.input) + axis.InputAt(at, taps.begin);
      SIMD_DISPATCH(AddPixels<Total>)
      (x + (input * channels) + first_channel, axis.dilation * channels, taps.size(), count,
       from.zero_point, totals);
    }
    float scaled[kBand];
    const float ratio = from.scale / to.scale;
    for (int64_t c = 0; c < count; ++c) scaled[c] = static_cast<float>(totals[c]) * ratio;
    Quantization division = to;
    division.scale = static_cast<float>(Divisor(pixel));
    QuantizeBytes(scaled, division, false, y + (pixel * channels) + first_channel, count);
  }

  int64_t Divisor(int64_t pixel) const {
    int64_t divisor = 1;
    for (size_t i = window.axes.size(); i-- > 0; pixel /= window.axes[i].output) {
      divisor *= PoolDivisor(kind, window.axes[i], pixel % window.axes[i].output);
    }
    return divisor;
  }

  PoolKind kind;
  const SlidingWindow& window;
  int64_t channels;
  const uint8_t* x;
  Quantization from;
  uint8_t* y;
  Quantization to;
};

}  // namespace

void MaxPoolBytes(const SlidingWindow& window, int64_t channels, const uint8_t* x, uint8_t* y,
                  ThreadPool* pool) {
  const WindowAxis& axis = window.last();
  const int64_t line_bytes = axis.output * channels;
  const auto raise = SIMD_DISPATCH(RaisePixels);
  const auto pool_line = [&](int64_t line, uint8_t* to) {
    std::fill_n(to, line_bytes, 0);
    for (int64_t i = 0; i < window.kernel_lines(); ++i) {
      const int64_t input = window.InputLine(line, i);
      for (int64_t tap = 0; input >= 0 && tap < axis.kernel; ++tap) {
        const IndexRange inside =
            StepsInside(axis.InputAt(0, tap), axis.stride, axis.output, axis.input);
        if (inside.size() == 0) continue;
        raise(x + (((input * axis.input) + axis.InputAt(inside.begin, tap)) * channels),
              axis.stride * channels, to + (inside.begin * channels), inside.size(), channels);
      }
    }
  };
  ForRanges(pool, window.output_lines(), window.taps() * DivideUp(line_bytes, 4),
            [&](int64_t begin, int64_t end) {
              for (int64_t line = begin; line < end; ++line)
                pool_line(line, y + (line * line_bytes));
            });
}

void AveragePoolBytes(PoolKind kind, const SlidingWindow& window, int64_t channels,
                      const uint8_t* x, const Quantization& from, uint8_t* y,
                      const Quantization& to, ThreadPool* pool) {
  const Averaging averaging{kind, window, channels, x, from, y, to};
  const bool is_huge = window.taps() > std::numeric_limits<int32_t>::max() / kHighestLevel;
  const auto run = is_huge ? &Averaging::Run<int64_t> : &Averaging::Run<int32_t>;
  const int64_t bands = DivideUp(channels, kBand);
  ForRanges(pool, window.batch * window.output_pixels() * bands,
            window.taps() * std::min(kBand, channels), [&](int64_t begin, int64_t end) {
              for (int64_t i = begin; i < end; ++i) (averaging.*run)(i / bands, i % bands * kBand);
            });
}

}  // namespace openatc
#endif
