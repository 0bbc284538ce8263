#include "kernels/conv/winograd_transform.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd_transform.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr float kA = kInnerPoint;
constexpr float kB = kOuterPoint;

// Along one axis, from `read(i)` to `write(i, value)`. The coefficients of point p are those of the
// polynomial whose roots are the other finite points.
template <int kOutputs, typename Read, typename Write>
HWY_INLINE void InputsToPoints(const Read& read, const Write& write) {
  if constexpr (kOutputs == 1) {
    write(0, read(0));
  } else if constexpr (kOutputs == 2) {
    const Floats d1 = read(1);
    const Floats d2 = read(2);
    write(0, d2 - read(0));
    write(1, d2 + d1);
    write(2, d2 - d1);
    write(3, read(3) - d1);
  } else {
    const Floats d1 = read(1);
    const Floats d2 = read(2);
    const Floats d3 = read(3);
    const Floats d4 = read(4);
    const auto end = [](Floats first, Floats middle, Floats last) HWY_ATTR {
      return hn::MulAdd(Splat(kA * kA * kB * kB), first,
                        hn::NegMulAdd(Splat((kA * kA) + (kB * kB)), middle, last));
    };
    const auto pair = [&](int index, float point, float other) HWY_ATTR {
      const Floats even = hn::NegMulAdd(Splat(other * other), d2, d4);
      const Floats odd = hn::NegMulAdd(Splat(other * other), d1, d3);
      write(index, hn::MulAdd(Splat(point), odd, even));
      write(index + 1, hn::NegMulAdd(Splat(point), odd, even));
    };
    write(0, end(read(0), d2, d4));
    pair(1, kA, kB);
    pair(3, kB, kA);
    write(5, end(d1, d3, read(5)));
  }
}

// Output i is the sum of each point's value times the point to the power i.
template <int kOutputs, typename Read, typename Write>
HWY_INLINE void PointsToOutputs(const Read& read, const Write& write) {
  if constexpr (kOutputs == 1) {
    write(0, read(0));
  } else if constexpr (kOutputs == 2) {
    const Floats m1 = read(1);
    const Floats m2 = read(2);
    write(0, read(0) + (m1 + m2));
    write(1, read(3) + (m1 - m2));
  } else {
    const Floats m1 = read(1);
    const Floats m2 = read(2);
    const Floats m3 = read(3);
    const Floats m4 = read(4);
    write(0, read(0) + (m1 + m2) + (m3 + m4));
    write(1, hn::MulAdd(Splat(kA), m1 - m2, Splat(kB) * (m3 - m4)));
    write(2, hn::MulAdd(Splat(kA * kA), m1 + m2, Splat(kB * kB) * (m3 + m4)));
    write(3, hn::MulAdd(Splat(kA * kA * kA), m1 - m2,
                        hn::MulAdd(Splat(kB * kB * kB), m3 - m4, read(5))));
  }
}

// As integers, magnitudes keep their order, and NaN is the largest.
HWY_INLINE Ints MagnitudeBits(Floats value) { return hn::BitCast(IntTag(), hn::Abs(value)); }

// One line's points stay in registers, and a square's would spill.
template <int kHeight, int kColumns, typename Visit>
HWY_INLINE void ForEachColumn(const Visit& visit) {
  if constexpr (kHeight == 1) {
#pragma GCC unroll 6
    for (int j = 0; j < kColumns; ++j) visit(j);
  } else {
#pragma GCC unroll 1
    for (int j = 0; j < kColumns; ++j) visit(j);
  }
}

template <int kHeight, int kWidth>
[[gnu::flatten]] HWY_NOINLINE float TransformInput(const TilePixels& pixels,
                                                   const float* channel_weights, int64_t channels,
                                                   float* points, int64_t point_stride) {
  constexpr int kRows = TilePoints(kHeight);
  constexpr int kColumns = TilePoints(kWidth);
  Ints peak = hn::Zero(IntTag());
  ForEachVector(0, channels, [=, &peak, &pixels](int64_t c, auto access) HWY_ATTR {
    Floats half[kRows][kColumns];
    // Two, because one chain of maxima would be slower than the transform.
    Ints largest[2] = {hn::Zero(IntTag()), hn::Zero(IntTag())};
    ForEachColumn<kHeight, kColumns>([&](int j) HWY_ATTR {
      const int64_t at = j - pixels.columns.begin;
      if (HWY_UNLIKELY(static_cast<uint64_t>(at) >= static_cast<uint64_t>(pixels.columns.size()))) {
        for (auto& line : half) line[j] = Splat(0);
        return;
      }
      const auto read = [&](int i) HWY_ATTR {
        const Floats value = access.Load(pixels.lines[i] + (at * pixels.steps[i]) + c);
        largest[i % 2] = hn::Max(largest[i % 2], MagnitudeBits(value));
        return value;
      };
      InputsToPoints<kHeight>(read, [&](int i, Floats value) HWY_ATTR { half[i][j] = value; });
    });
    const Floats magnitudes = hn::BitCast(FloatTag(), hn::Max(largest[0], largest[1]));
    peak = hn::Max(peak, MagnitudeBits(magnitudes * access.Load(channel_weights + c)));
    float* to = points + c;
#pragma GCC unroll 1
    for (int i = 0; i < kRows; ++i, to += kColumns * point_stride) {
      InputsToPoints<kWidth>([&](int j) HWY_ATTR { return half[i][j]; },
                             [&](int j, Floats value)
                                 HWY_ATTR { StoreFloats(value, to + (j * point_stride)); });
    }
  });
  return hn::GetLane(hn::BitCast(FloatTag(), hn::MaxOfLanes(IntTag(), peak)));
}

template <int kHeight, int kWidth>
[[gnu::flatten]] HWY_NOINLINE void TransformOutput(const WinogradOutput& shared, float lowest,
                                                   float highest) {
  constexpr int kColumns = TilePoints(kWidth);
  const WinogradOutput out = shared;  // a copy, which the stores cannot change
  ForEachVector(0, out.channels, [&](int64_t c, auto access) HWY_ATTR {
    Floats half[kHeight][kColumns];
    ForEachColumn<kHeight, kColumns>([&](int j) HWY_ATTR {
      const float* from = out.points + (j * out.point_stride) + c;
      PointsToOutputs<kHeight>(
          [&](int i) HWY_ATTR { return LoadFloats(from + (i * kColumns * out.point_stride)); },
          [&](int i, Floats value) HWY_ATTR { half[i][j] = value; });
    });
    const Floats bias = out.bias != nullptr ? access.Load(out.bias + c) : Splat(0);
#pragma GCC unroll 1
    for (int64_t i = 0; i < (kHeight == 1 ? 1 : out.height); ++i) {
      const auto finish = [&](int j, Floats value) HWY_ATTR {
        if (j >= out.width) return;
        const int64_t at = (i * out.row_stride) + (j * out.pixel_stride) + c;
        value += bias;
        if (out.residual != nullptr) value += access.Load(out.residual + at);
        access.Store(Clip(value, Splat(lowest), Splat(highest)), out.y + at);
      };
      PointsToOutputs<kWidth>([&](int j) HWY_ATTR { return half[i][j]; }, finish);
    }
  });
}

}  // namespace

float WinogradInput(WinogradTile tile, const TilePixels& pixels, const float* channel_weights,
                    int64_t channels, float* points, int64_t point_stride) {
  auto* const transform = tile.width == 1    ? TransformInput<4, 1>
                          : tile.height == 4 ? TransformInput<4, 4>
                          : tile.height == 2 ? TransformInput<2, 2>
                                             : TransformInput<1, 4>;
  return transform(pixels, channel_weights, channels, points, point_stride);
}

HWY_INLINE bool Reaches(const float* pixel, const float* channel_weights, int64_t channels,
                        float floor) {
  // Without a branch for each vector, whose outcome no predictor could learn.
  Floats peak = Splat(0);
  for (int64_t first = 0; first < channels; first += kColumnStep) {
    ForEachVector(
        first, std::min(channels, first + kColumnStep), [&](int64_t c, auto access) HWY_ATTR {
          const Floats weighted = access.Load(pixel + c) * access.Load(channel_weights + c);
          peak = hn::Max(peak, hn::Abs(weighted));
        });
    if (!hn::AllFalse(FloatTag(), hn::Ge(peak, Splat(floor)))) return true;
  }
  return false;
}

bool AllReach(std::span<const float* const> pixels, const float* channel_weights, int64_t channels,
              float floor) {
  bool all = true;
  for (const float* pixel : pixels) all &= Reaches(pixel, channel_weights, channels, floor);
  return all;
}

void WinogradResult(WinogradTile tile, const WinogradOutput& out,
                    const SplitActivation& activation) {
  if (tile.width == 1) {
    TransformOutput<4, 1>(out, activation.low, activation.high);
  } else if (tile.height == 4) {
    TransformOutput<4, 4>(out, activation.low, activation.high);
  } else if (tile.height == 2) {
    TransformOutput<2, 2>(out, activation.low, activation.high);
  } else {
    TransformOutput<1, 4>(out, activation.low, activation.high);
  }
  if (activation.rest.kind == Activation::Kind::kNone) return;
  for (int64_t i = 0; i < out.height; ++i) {
    ActivateTile(activation.rest, out.y + (i * out.row_stride), out.width, out.channels,
                 out.pixel_stride);
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

float TransformWinogradInput(WinogradTile tile, const TilePixels& pixels,
                             const float* channel_weights, int64_t channels, float* points,
                             int64_t point_stride) {
  return SIMD_DISPATCH(WinogradInput)(tile, pixels, channel_weights, channels, points,
                                      point_stride);
}

bool PixelsReach(std::span<const float* const> pixels, const float* channel_weights,
                 int64_t channels, float floor) {
  return SIMD_DISPATCH(AllReach)(pixels, channel_weights, channels, floor);
}

void TransformWinogradOutput(WinogradTile tile, const WinogradOutput& output,
                             const SplitActivation& activation) {
  SIMD_DISPATCH(WinogradResult)(tile, output, activation);
}

}  // namespace openatc
#endif
