#include "kernels/int/levels.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/levels.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/levels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int64_t kStepLevels = kLevelRows * kRowLevels;

// The last few elements of an array, with zeros after them.
template <typename T>
struct Tail {
  Tail(const T* from, int64_t count) { std::copy_n(from, count, values); }

  T values[kStepLevels] = {};
};

// Quantises real(pointers into `inputs`), a vector at a time.
template <typename Real, typename... Inputs>
[[gnu::flatten]] HWY_INLINE void QuantizeEach(const Quantization& q, uint8_t* y, int64_t count,
                                              const Real& real, const Inputs*... inputs) {
  const LevelWriter writer(q);
  const Floats scale = Splat(q.scale);
  const auto step = [&](uint8_t* to, const Inputs*... from) HWY_ATTR {
    writer.Store([&](int64_t row, int64_t column)
                     HWY_ATTR { return real(from + (row * kRowLevels) + column...) / scale; },
                 [&](int64_t row) { return to + (row * kRowLevels); });
  };
  int64_t i = 0;
  for (; i + kStepLevels <= count; i += kStepLevels) step(y + i, inputs + i...);
  if (i == count) return;
  uint8_t levels[kStepLevels];
  step(levels, Tail<Inputs>(inputs + i, count - i).values...);
  std::copy_n(levels, count - i, y + i);
}

void QuantizeBytes(const float* x, const Quantization& q, bool is_signed, uint8_t* y,
                   int64_t count) {
  QuantizeEach(q, y, count, [](const float* from) HWY_ATTR { return LoadFloats(from); }, x);
  if (!is_signed) return;
  for (int64_t i = 0; i < count; ++i) y[i] ^= kSignBit;
}

void DequantizeBytes(const uint8_t* x, const Quantization& q, bool is_signed, float* y,
                     int64_t count) {
  const int32_t flip = is_signed ? kSignBit : 0;
  const int32_t zero_point = q.zero_point;
  const float scale = q.scale;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Ints levels = LoadLevels(x + i) ^ hn::Set(IntTag(), flip);
    StoreFloats(hn::ConvertTo(FloatTag(), levels - hn::Set(IntTag(), zero_point)) * Splat(scale),
                y + i);
  }
  for (; i < count; ++i) y[i] = static_cast<float>((x[i] ^ flip) - zero_point) * scale;
}

void QuantizePlanes(const float* x, int64_t channels, int64_t plane_stride, const Quantization& q,
                    uint8_t* y, int64_t pixels) {
  constexpr int64_t kColours = 3;
  constexpr int64_t kPixels = 256;
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kBytes = hn::MaxLanes(d);
  uint8_t planes[kColours][kPixels];
  for (int64_t first = 0; first < pixels; first += kPixels, y += kPixels * channels) {
    const int64_t count = std::min(kPixels, pixels - first);
    if (channels == kColours && count % kBytes == 0) {
      for (int64_t c = 0; c < kColours; ++c) {
        HWY_NAMESPACE::QuantizeBytes(x + (c * plane_stride) + first, q, false, planes[c], count);
      }
      for (int64_t i = 0; i < count; i += kBytes) {
        hn::StoreInterleaved3(hn::LoadU(d, planes[0] + i), hn::LoadU(d, planes[1] + i),
                              hn::LoadU(d, planes[2] + i), d, y + (kColours * i));
      }
      continue;
    }
    for (int64_t c = 0; c < channels; ++c) {
      HWY_NAMESPACE::QuantizeBytes(x + (c * plane_stride) + first, q, false, planes[0], count);
      for (int64_t i = 0; i < count; ++i) y[(i * channels) + c] = planes[0][i];
    }
  }
}

void MapBytes(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  // A shuffle looks up 16 entries, and gives 0 for a negative index. As the index falls by 16 each
  // time, differences between the rows of each half of the table add up to the entry.
  constexpr int64_t kRow = 16;
  const hn::ScalableTag<int8_t> d;
  constexpr int64_t kBytes = hn::MaxLanes(d);
  alignas(kRow) int8_t differences[2 * kSignBit];
  for (int64_t half = 0; half <= kSignBit; half += kSignBit) {
    for (int64_t j = half; j < half + kRow; ++j) differences[j] = static_cast<int8_t>(table[j]);
    for (int64_t j = half + kRow; j < half + kSignBit; ++j) {
      differences[j] = static_cast<int8_t>(table[j] ^ table[j - kRow]);
    }
  }
  for (; i + kBytes <= count; i += kBytes) {
    auto lower = hn::LoadU(d, reinterpret_cast<const int8_t*>(x + i));
    auto upper = lower ^ hn::Set(d, -kSignBit);
    auto entries = hn::Zero(d);
#pragma GCC unroll 8
    for (int64_t row = 0; row < kSignBit; row += kRow) {
      entries = entries ^ hn::TableLookupBytesOr0(hn::LoadDup128(d, differences + row), lower) ^
                hn::TableLookupBytesOr0(hn::LoadDup128(d, differences + kSignBit + row), upper);
      lower = hn::SaturatedSub(lower, hn::Set(d, kRow));
      upper = hn::SaturatedSub(upper, hn::Set(d, kRow));
    }
    hn::StoreU(entries, d, reinterpret_cast<int8_t*>(y + i));
  }
#endif
  for (; i < count; ++i) y[i] = table[x[i]];
}

template <bool kAdds>
HWY_INLINE void CombineLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q,
                              uint8_t* y, int64_t count) {
  const LevelReader left(q.a);
  const LevelReader right(q.b);
  const auto real = [&](const uint8_t* from_a, const uint8_t* from_b) HWY_ATTR {
    return kAdds ? left.Load(from_a) + right.Load(from_b) : left.Load(from_a) * right.Load(from_b);
  };
  QuantizeEach(q.y, y, count, real, a, b);
}

void AddLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
               int64_t count) {
  CombineLevels<true>(a, b, q, y, count);
}

void MultiplyLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
                    int64_t count) {
  CombineLevels<false>(a, b, q, y, count);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void QuantizeBytes(const float* x, const Quantization& q, bool is_signed, uint8_t* y,
                   int64_t count) {
  SIMD_DISPATCH(QuantizeBytes)(x, q, is_signed, y, count);
}

void DequantizeBytes(const uint8_t* x, const Quantization& q, bool is_signed, float* y,
                     int64_t count) {
  SIMD_DISPATCH(DequantizeBytes)(x, q, is_signed, y, count);
}

void QuantizePlanes(const float* x, int64_t channels, int64_t plane_stride, const Quantization& q,
                    uint8_t* y, int64_t pixels) {
  SIMD_DISPATCH(QuantizePlanes)(x, channels, plane_stride, q, y, pixels);
}

void MapBytes(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count) {
  SIMD_DISPATCH(MapBytes)(x, table, y, count);
}

void AddLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
               int64_t count) {
  SIMD_DISPATCH(AddLevels)(a, b, q, y, count);
}

void MultiplyLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
                    int64_t count) {
  SIMD_DISPATCH(MultiplyLevels)(a, b, q, y, count);
}

}  // namespace openatc
#endif
