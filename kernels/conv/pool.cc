#include "kernels/conv/pool.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/pool.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

struct Maximum {
  HWY_INLINE Maximum() : value(Splat(-std::numeric_limits<float>::infinity())), poison(Splat(0)) {}
  HWY_INLINE void Add(Floats x) {
    value = hn::Max(value, x);
    // All bits set is a NaN too.
    poison = hn::Or(poison, hn::VecFromMask(FloatTag(), hn::IsNaN(x)));
  }
  HWY_INLINE Floats Result(float /*divisor*/) const { return hn::Or(value, poison); }

  Floats value;
  Floats poison;
};

struct Sum {
  HWY_INLINE Sum() : value(Splat(0)) {}
  HWY_INLINE void Add(Floats x) { value += x; }
  HWY_INLINE Floats Result(float divisor) const { return value / Splat(divisor); }

  Floats value;
};

template <typename Reduction>
[[gnu::flatten]] void Reduce(const float* const* pixels, int64_t count, int64_t channels,
                             float divisor, float* y) {
  constexpr int kVectors = 4;
  int64_t first = 0;
  for (; first + (kVectors * kLanes) <= channels; first += kVectors * kLanes) {
    Reduction parts[kVectors];
    for (int64_t i = 0; i < count; ++i) {
      const float* x = pixels[i] + first;
      for (int v = 0; v < kVectors; ++v) parts[v].Add(LoadFloats(x + (v * kLanes)));
    }
    for (int v = 0; v < kVectors; ++v)
      StoreFloats(parts[v].Result(divisor), y + first + (v * kLanes));
  }
  ForEachVector(first, channels, [&](int64_t c, auto access) HWY_ATTR {
    Reduction part;
    for (int64_t i = 0; i < count; ++i) part.Add(access.Load(pixels[i] + c));
    access.Store(part.Result(divisor), y + c);
  });
}

}  // namespace

void ReducePixels(bool takes_max, const float* const* pixels, int64_t count, int64_t channels,
                  float divisor, float* y) {
  if (takes_max) return Reduce<Maximum>(pixels, count, channels, divisor, y);
  Reduce<Sum>(pixels, count, channels, divisor, y);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// A task covers this many channels at most, so that a global pool uses the threads too.
constexpr int64_t kMaxChannels = 256;
// The pixels that are reduced at once. A larger window adds up such parts in double.
constexpr int64_t kMaxPixels = 64;

// Reduces the pixels of one window after another.
class WindowReducer {
 public:
  WindowReducer(bool takes_max, int64_t channels)
      : reduce_(SIMD_DISPATCH(ReducePixels)), takes_max_(takes_max), channels_(channels) {}

  void Add(const float* pixel) {
    if (count_ == kMaxPixels) Spill();
    pixels_[count_++] = pixel;
  }

  void Finish(int64_t divisor, float* y) {
    if (takes_max_ && count_ == 0) {
      std::fill_n(y, channels_, std::numeric_limits<float>::lowest());
    } else if (has_totals_) {
      Spill();
      for (int64_t c = 0; c < channels_; ++c) {
        y[c] = static_cast<float>(totals_[c] / static_cast<double>(divisor));
      }
    } else {
      reduce_(takes_max_, pixels_.data(), count_, channels_, static_cast<float>(divisor), y);
    }
    count_ = 0;
    has_totals_ = false;
  }

 private:
  void Spill() {
    reduce_(takes_max_, pixels_.data(), count_, channels_, 1, part_.data());
    count_ = 0;
    if (takes_max_) {
      pixels_[count_++] = part_.data();
      return;
    }
    for (int64_t c = 0; c < channels_; ++c) totals_[c] = (has_totals_ ? totals_[c] : 0) + part_[c];
    has_totals_ = true;
  }

  decltype(SIMD_DISPATCH(ReducePixels)) reduce_;
  bool takes_max_;
  int64_t channels_;
  int64_t count_ = 0;
  bool has_totals_ = false;
  std::array<const float*, kMaxPixels> pixels_;
  std::array<float, kMaxChannels> part_;
  std::array<double, kMaxChannels> totals_;
};

class Pooling {
 public:
  Pooling(PoolKind kind, const SlidingWindow& window, int64_t channels)
      : kind_(kind), window_(window), channels_(channels) {}

  // `x` and `y` point at the first of `count` channels.
  void Run(IndexRange pixels, int64_t count, const float* x, float* y) const {
    const WindowAxis& axis = window_.last();
    const int64_t kernel_lines = window_.kernel_lines();
    WindowReducer reducer(kind_ == PoolKind::kMax, count);
    // The window's first lines are looked up once for a whole line of output.
    std::array<int64_t, kMaxPixels> known_lines;
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const int64_t line = pixel / axis.output;
      for (int64_t i = 0; i < std::min(kernel_lines, kMaxPixels); ++i) {
        known_lines[i] = window_.InputLine(line, i);
      }
      const int64_t line_divisor = LineDivisor(kind_, window_, line);
      for (int64_t at = pixel % axis.output; at < axis.output && pixel < pixels.end;
           ++at, ++pixel) {
        const IndexRange taps = axis.TapsInside(at);
        for (int64_t i = 0; i < kernel_lines; ++i) {
          const int64_t input = i < kMaxPixels ? known_lines[i] : window_.InputLine(line, i);
          for (int64_t tap = taps.begin; input >= 0 && tap < taps.end; ++tap) {
            reducer.Add(x + (((input * axis.input) + axis.InputAt(at, tap)) * channels_));
          }
        }
        reducer.Finish(line_divisor * PoolDivisor(kind_, axis, at), y + (pixel * channels_));
      }
    }
  }

 private:
  PoolKind kind_;
  const SlidingWindow& window_;
  int64_t channels_;
};

}  // namespace

int64_t PoolDivisor(PoolKind kind, const WindowAxis& axis, int64_t position) {
  if (kind == PoolKind::kMax) return 1;
  if (kind == PoolKind::kAverage) return axis.TapsInside(position).size();
  // Under ceil_mode a window may pass the padding. That part does not count in PyTorch, whose
  // models rely on it. It counts in ONNX's test suite, for a dilated window, which PyTorch lacks.
  if (axis.dilation > 1) return axis.kernel;
  const int64_t padded = axis.pad_begin + axis.input + axis.pad_end;
  return StepsInside(position * axis.stride, axis.dilation, axis.kernel, padded).size();
}

int64_t LineDivisor(PoolKind kind, const SlidingWindow& window, int64_t line) {
  int64_t divisor = 1;
  for (size_t i = window.axes.size() - 1; i-- > 0; line /= window.axes[i].output) {
    divisor *= PoolDivisor(kind, window.axes[i], line % window.axes[i].output);
  }
  return divisor;
}

void PoolChannelsLast(PoolKind kind, const SlidingWindow& window, int64_t channels, const float* x,
                      float* y, ThreadPool* pool) {
  const Pooling pooling(kind, window, channels);
  const int64_t pixels = window.batch * window.output_pixels();
  const auto run = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t band = begin / pixels;
      const int64_t first = band * kMaxChannels;
      const IndexRange range{begin - (band * pixels), std::min(pixels, end - (band * pixels))};
      pooling.Run(range, std::min(kMaxChannels, channels - first), x + first, y + first);
      begin += range.size();
    }
  };
  ForRanges(pool, DivideUp(channels, kMaxChannels) * pixels,
            window.taps() * std::min(kMaxChannels, channels), run);
}

}  // namespace openatc
#endif
