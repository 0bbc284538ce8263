#include "kernels/conv/separable_pool.h"

#include <algorithm>
#include <span>

#include "kernels/gemm/gemm_core.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/shares.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/separable_pool.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.h"
#include "kernels/simd/shuffle-inl.h"
#include "kernels/vector/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Up to this stride, a plane's line is pooled at every position and then thinned.
constexpr int64_t kMostThinned = 8;

// In floats. Such lines are read and written in long turns, after which the hardware's prefetchers
// start afresh.
constexpr int64_t kLongLine = 1024;

HWY_INLINE void PrefetchAfterPair(const float* first) {
  constexpr uintptr_t kAheadBytes = 2048;
  if constexpr (kLanes >= 8) PrefetchToL1(reinterpret_cast<uintptr_t>(first) + kAheadBytes);
  if constexpr (kLanes >= 16) PrefetchToL1(reinterpret_cast<uintptr_t>(first) + kAheadBytes + 64);
}

template <bool kMax>
HWY_INLINE Floats Combine(Floats a, Floats b) {
#if HWY_TARGET <= HWY_AVX3
  // The maximum gives its second operand where either is NaN, and the mask keeps the other.
  if (kMax) return Floats{_mm512_mask_max_ps(a.raw, hn::Eq(a, a).raw, a.raw, b.raw)};
#elif HWY_TARGET <= HWY_AVX2
  // All bits set is a NaN too.
  if (kMax) return hn::Or(hn::Max(a, b), Floats{_mm256_cmp_ps(a.raw, a.raw, _CMP_UNORD_Q)});
#endif
  return kMax ? MaxOrNaN(a, b) : a + b;
}

// Some neighbouring output pixels of some neighbouring lines.
template <bool kMax, bool kIsLong>
class Step {
 public:
  Step(const SeparablePool& plan, int64_t first_pixel, int64_t lines, float* buffer)
      : plan_(plan),
        first_pixel_(first_pixel),
        pixels_(std::min(plan.segment, plan.axis.output - first_pixel)),
        lines_(lines),
        buffer_(buffer) {}

  // Writes what lies around the combined lines. A step of the same pixels finds it there.
  HWY_NOINLINE void Pad() const {
    const auto [start, lead, end, padded_end] = Span();
    const Floats padding = Splat(kMax ? -kInfinity : 0.0F);
    for (float* row = buffer_; row < buffer_ + (lines_ * plan_.pitch); row += plan_.pitch) {
      // Opaque keeps these from becoming calls of memset.
      for (int64_t i = 0; i < lead; i += kLanes, Opaque(i)) StoreFloats(padding, row + i);
      // Lanes that give no result read this too, and must not find slow denormals.
      for (int64_t i = end; i <= padded_end; i += kLanes, Opaque(i)) StoreFloats(padding, row + i);
    }
  }

  // Fills the buffer with the combined lines.
  HWY_NOINLINE void CombineLines(const float* image, int64_t line) const {
    const LineSpan span = Span();
    const int64_t start = span.start;
    const int64_t lead = span.lead;
    const int64_t end = span.end;
    const std::span<const SeparablePool::Line> lines = plan_.lines;
    const int64_t* all_sources = plan_.sources.data();
    const int64_t pitch = plan_.pitch;
    const float* x = image + (std::max<int64_t>(0, start) * plan_.channels);
    float* row = buffer_;
    for (int64_t left = lines_; left > 0; --left, row += pitch) {
      const int64_t* sources = all_sources + lines[line].first;
      WithTaps<2, 3>(lines[line].count, [&](auto taps) HWY_ATTR {
        ForVectorPairs(end - lead, [&](int64_t i, int64_t j, auto lanes) HWY_ATTR {
          if (kIsLong) PrefetchAfterPair(x + sources[taps - 1] + i);
          Floats a = lanes.Load(x + sources[0] + i);
          Floats b = lanes.Load(x + sources[0] + j);
          for (int64_t tap = 1; tap < taps; ++tap) {
            a = Combine<kMax>(a, lanes.Load(x + sources[tap] + i));
            b = Combine<kMax>(b, lanes.Load(x + sources[tap] + j));
          }
          StoreFloats(lanes.Or(a, kMax ? -kInfinity : 0.0F), row + lead + i);
          StoreFloats(lanes.Or(b, kMax ? -kInfinity : 0.0F), row + lead + j);
        });
      });
      if (++line == std::ssize(lines) && left > 1) {
        line = 0;
        x += plan_.image_floats;
      }
    }
  }

  // From the buffer to the output, whose first line starts at `y`.
  HWY_NOINLINE void CombinePixels(int64_t line, float* y) const {
    const WindowAxis& axis = plan_.axis;
    const bool is_plane = plan_.channels == 1;
    if (is_plane && axis.stride > kMostThinned) return ByWindows(line, y);
    if (is_plane && axis.stride > 2) return ByThinning(line, y);
    WithTaps<2, 3>(axis.kernel, [&](auto taps) HWY_ATTR {
      if (is_plane && axis.stride == 2) return ByEvens(taps, line, y);
      // A maximum has no divisor that would tell its pixels apart.
      if (axis.stride == 1 && (is_plane || kMax)) return ByFloats(taps, line, y);
      ByChannels(taps, line, y);
    });
  }

 private:
  // The first input pixel, and where the input and then the padding end in a combined line.
  struct LineSpan {
    int64_t start;
    int64_t lead;
    int64_t end;
    int64_t padded_end;
  };
  HWY_INLINE LineSpan Span() const {
    const WindowAxis& axis = plan_.axis;
    const int64_t start = axis.InputAt(first_pixel_, 0);
    const int64_t stop = axis.InputAt(first_pixel_ + pixels_ - 1, axis.kernel - 1) + 1;
    return {start, std::max<int64_t>(0, -start) * plan_.channels,
            (std::min(stop, axis.input) - start) * plan_.channels, (stop - start) * plan_.channels};
  }

  // Calls body(combined line, output, the line's divisor).
  template <typename Body>
  [[gnu::flatten]] HWY_INLINE void ForLines(int64_t line, float* y, Body body) const {
    const std::span<const SeparablePool::Line> lines = plan_.lines;
    const int64_t pitch = plan_.pitch;
    const int64_t y_pitch = plan_.axis.output * plan_.channels;
    const float* row = buffer_;
    y += first_pixel_ * plan_.channels;
    for (int64_t left = lines_; left > 0; --left, row += pitch, y += y_pitch) {
      body(row, y, lines[line].divisor);
      if (++line == std::ssize(lines)) line = 0;
    }
  }

  // Of the taps that lie `apart`, from a and from b.
  static HWY_INLINE void CombineTaps(auto taps, int64_t apart, const float* from_a,
                                     const float* from_b, Floats& a, Floats& b) {
    a = LoadFloats(from_a);
    b = LoadFloats(from_b);
    for (int64_t tap = 1; tap < taps; ++tap) {
      a = Combine<kMax>(a, LoadFloats(from_a + (tap * apart)));
      b = Combine<kMax>(b, LoadFloats(from_b + (tap * apart)));
    }
  }

  // The list of divisors has a vector's worth to spare.
  const float* divisors() const { return kMax ? nullptr : &plan_.divisors[first_pixel_]; }

  // A product with the reciprocal would miss quotients that are exact.
  static HWY_INLINE Floats Finish(Floats v, const float* divisors, int64_t pixel, float divisor) {
    if constexpr (kMax) return v;
    return v / (LoadFloats(divisors + pixel) * Splat(divisor));
  }

  HWY_INLINE void ByFloats(auto taps, int64_t line, float* first_y) const {
    const int64_t apart = plan_.axis.dilation * plan_.channels;
    const int64_t count = pixels_ * plan_.channels;
    const float* by = divisors();
    ForLines(line, first_y, [=](const float* row, float* y, float divisor) HWY_ATTR {
      ForVectorPairs(count, [=](int64_t i, int64_t j, auto lanes) HWY_ATTR {
        Floats a;
        Floats b;
        CombineTaps(taps, apart, row + i, row + j, a, b);
        if (kIsLong) PrefetchAfterPair(y + i);
        lanes.Store(Finish(a, by, i, divisor), y + i);
        if (j != i) lanes.Store(Finish(b, by, j, divisor), y + j);
      });
    });
  }

  HWY_INLINE void ByEvens(auto taps, int64_t line, float* first_y) const {
    const int64_t apart = plan_.axis.dilation;
    const int64_t count = pixels_;
    const float* by = divisors();
    ForLines(line, first_y, [=](const float* row, float* y, float divisor) HWY_ATTR {
      const auto pool = [=](int64_t i) HWY_ATTR {
        Floats a;
        Floats b;
        CombineTaps(taps, apart, row + (2 * i), row + (2 * i) + kLanes, a, b);
        return Finish(Evens(a, b), by, i, divisor);
      };
      if (count < kLanes) return StoreFirst(pool(0), y, count);
      for (int64_t i = 0; i < count; i += kLanes) {
        const int64_t at = std::min(i, count - kLanes);
        StoreFloats(pool(at), y + at);
      }
    });
  }

  HWY_INLINE void ByChannels(auto taps, int64_t line, float* first_y) const {
    const int64_t channels = plan_.channels;
    const int64_t apart = plan_.axis.dilation * channels;
    const int64_t step = plan_.axis.stride * channels;
    const int64_t pixels = pixels_;
    const float* by = divisors();
    ForLines(line, first_y, [=](const float* row, float* y, float divisor) HWY_ATTR {
      for (int64_t pixel = 0; pixel < pixels; ++pixel, row += step, y += channels) {
        const Floats count = Splat(kMax ? 1 : divisor * by[pixel]);
        ForVectorPairs(channels, [=](int64_t i, int64_t j, auto lanes) HWY_ATTR {
          Floats a;
          Floats b;
          CombineTaps(taps, apart, row + i, row + j, a, b);
          lanes.Store(kMax ? a : a / count, y + i);
          if (j != i) lanes.Store(kMax ? b : b / count, y + j);
        });
      }
    });
  }

  HWY_INLINE void ByThinning(int64_t line, float* first_y) const {
    const WindowAxis axis = plan_.axis;
    float* all = buffer_ + plan_.buffer_floats;
    ForLines(line, first_y, [&](const float* row, float* y, float /*divisor*/) HWY_ATTR {
      for (int64_t i = 0; i <= (pixels_ - 1) * axis.stride; i += 2 * kLanes) {
        Floats a;
        Floats b;
        CombineTaps(axis.kernel, axis.dilation, row + i, row + i + kLanes, a, b);
        StoreFloats(a, all + i);
        StoreFloats(b, all + i + kLanes);
      }
#pragma GCC unroll 4
      for (int64_t i = 0; i < pixels_; ++i) y[i] = all[i * axis.stride];
    });
    Divide(line, first_y);
  }

  HWY_INLINE void ByWindows(int64_t line, float* first_y) const {
    const WindowAxis axis = plan_.axis;
    const FloatTag d;
    constexpr float kNone = kMax ? -kInfinity : 0.0F;
    // Without a dilation a window's taps fill the lanes. With one, each is alone in its vector.
    const int64_t width = axis.dilation == 1 ? kLanes : 1;
    ForLines(line, first_y, [&](const float* row, float* y, float /*divisor*/) HWY_ATTR {
      for (int64_t i = 0; i < pixels_; ++i, row += axis.stride) {
        Floats v = Splat(kNone);
        for (int64_t tap = 0; tap < axis.kernel; tap += width) {
          const SomeLanes lanes{std::min(width, axis.kernel - tap)};
          v = Combine<kMax>(v, lanes.Or(LoadFloats(row + (tap * axis.dilation)), kNone));
        }
        const bool is_number = hn::AllTrue(d, hn::Eq(v, v));
        y[i] = kMax && is_number ? hn::GetLane(hn::MaxOfLanes(d, v)) : SumLanes(v);
      }
    });
    Divide(line, first_y);
  }

  HWY_INLINE void Divide(int64_t line, float* first_y) const {
    if (kMax) return;
    ForLines(line, first_y, [&](const float* /*row*/, float* y, float divisor) HWY_ATTR {
      ForVectors(pixels_, [&](int64_t i, auto lanes) HWY_ATTR {
        lanes.Store(Finish(lanes.Load(y + i), divisors(), i, divisor), y + i);
      });
    });
  }

  const SeparablePool& plan_;
  int64_t first_pixel_;
  int64_t pixels_;
  int64_t lines_;
  float* buffer_;
};

// A unit is one segment of one output line.
template <bool kMax, bool kIsLong>
void PoolUnits(const SeparablePool& plan, const float* x, float* y, float* buffer, int64_t begin,
               int64_t end) {
  const int64_t segments = DivideUp(plan.axis.output, plan.segment);
  const int64_t lines = std::ssize(plan.lines);
  for (int64_t unit = begin; unit < end; unit += plan.batch) {
    const int64_t line = unit / segments;
    const Step<kMax, kIsLong> step(plan, unit % segments * plan.segment,
                                   std::min(plan.batch, end - unit), buffer);
    if (segments > 1 || unit == begin) step.Pad();
    step.CombineLines(x + (line / lines * plan.image_floats), line % lines);
    step.CombinePixels(line % lines, y + (line * plan.axis.output * plan.channels));
  }
}

auto SelectPool(const SeparablePool& plan) {
  if (!plan.takes_max) return PoolUnits<false, false>;
  return plan.pitch >= kLongLine ? PoolUnits<true, true> : PoolUnits<true, false>;
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// The combined lines of one step. They stay in L1 beside the input that passes through.
constexpr int64_t kStepFloats = 2048;
// A vector of the widest target. A combined line has two to spare, for loads that pass its end.
constexpr int64_t kVectorFloats = 16;
// In each of the two steps, a sum of more terms than this should not be kept in a float.
constexpr int64_t kMostTerms = 256;
// Bounds on the plan's lists and on the scratch memory.
constexpr int64_t kMostSources = 1 << 22;
constexpr int64_t kLongestLine = 1 << 26;
constexpr int64_t kMostBufferFloats = 1 << 20;

bool ListLines(PoolKind kind, const SlidingWindow& window, SeparablePool& plan) {
  const int64_t lines = window.output_pixels() / plan.axis.output;
  const int64_t kernel_lines = window.kernel_lines();
  if (kernel_lines > kMostTerms || lines > kMostSources / kernel_lines) return false;
  for (int64_t line = 0; line < lines; ++line) {
    const auto first = static_cast<int32_t>(plan.sources.size());
    for (int64_t i = 0; i < kernel_lines; ++i) {
      const int64_t input = window.InputLine(line, i);
      if (input >= 0) plan.sources.push_back(input * plan.axis.input * plan.channels);
    }
    const int32_t count = static_cast<int32_t>(plan.sources.size()) - first;
    if (count == 0) return false;
    plan.lines.push_back({first, count, static_cast<float>(LineDivisor(kind, window, line))});
  }
  return true;
}

bool ListDivisors(PoolKind kind, SeparablePool& plan) {
  if (plan.axis.output > kLongestLine) return false;
  for (int64_t pixel = 0; pixel < plan.axis.output; ++pixel) {
    if (plan.axis.TapsInside(pixel).size() == 0) return false;
    if (plan.takes_max) continue;
    plan.divisors.push_back(static_cast<float>(PoolDivisor(kind, plan.axis, pixel)));
  }
  plan.divisors.resize(plan.divisors.size() + kVectorFloats, 1);
  return true;
}

}  // namespace

std::optional<SeparablePool> SeparablePool::Plan(PoolKind kind, const SlidingWindow& window,
                                                 int64_t channels) {
  SeparablePool plan{.takes_max = kind == PoolKind::kMax,
                     .axis = window.last(),
                     .channels = channels,
                     .images = window.batch,
                     .image_floats = window.input_pixels() * channels};
  const WindowAxis& axis = plan.axis;
  if (axis.kernel > kMostTerms || std::max(axis.dilation, axis.stride) > kMostBufferFloats) {
    return std::nullopt;
  }
  const int64_t reach = ((axis.kernel - 1) * axis.dilation) + 1;
  if (reach > kMostBufferFloats / channels) return std::nullopt;
  if (!ListLines(kind, window, plan) || !ListDivisors(kind, plan)) return std::nullopt;
  // Neighbouring segments both combine the pixels that their windows share.
  const int64_t fitting = 2 * kStepFloats / (axis.stride * channels);
  const int64_t longest = std::max({int64_t{1}, fitting, 8 * (reach - axis.stride) / axis.stride});
  const int64_t segments = DivideUp(axis.output, longest);
  plan.segment = DivideUp(axis.output, segments);
  const int64_t floats = (((plan.segment - 1) * axis.stride) + reach) * channels;
  plan.pitch = RoundUpTo(floats, kVectorFloats) + (2 * kVectorFloats);
  plan.batch = segments > 1 ? 1 : std::max<int64_t>(1, kStepFloats / floats);
  plan.batch = std::min(plan.batch, std::max<int64_t>(1, 2 * kStepFloats / plan.pitch));
  plan.buffer_floats = plan.batch * plan.pitch;
  return plan;
}

void SeparablePool::Run(const float* x, float* y, float* scratch, ThreadPool& pool) const {
  const auto run = SIMD_DISPATCH(SelectPool)(*this);
  const int64_t units = images * std::ssize(lines) * DivideUp(axis.output, segment);
  const int64_t cost = pitch * (lines[lines.size() / 2].count + axis.kernel) / 4;
  ForShares(pool, units, cost, [&](int64_t begin, int64_t end, int worker) {
    float* buffer = scratch + ScratchFloats(worker);
    std::fill_n(buffer, buffer_floats, 0.0F);  // for the lanes that give no result
    run(*this, x, y, buffer, begin, end);
  });
}

}  // namespace openatc
#endif
