// Rounding to bfloat16, and words that hold a pair of such numbers.
#if defined(OPENATC_KERNELS_BF16_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_BF16_INL_H_
#undef OPENATC_KERNELS_BF16_INL_H_
#else
#define OPENATC_KERNELS_BF16_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

using BitsTag = hn::RebindToUnsigned<FloatTag>;

HWY_INLINE Floats HighHalves(Floats words) {
  return hn::And(words, hn::BitCast(FloatTag(), hn::Set(BitsTag(), 0xffff0000U)));
}

HWY_INLINE Floats LowHalves(Floats words) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(hn::BitCast(BitsTag(), words)));
}

// Both are rounded already.
HWY_INLINE Floats JoinHalves(Floats low, Floats high) {
  return hn::Or(high, hn::BitCast(FloatTag(), hn::ShiftRight<16>(hn::BitCast(BitsTag(), low))));
}

// As the CPU's own conversion: ties go to even, a denormal becomes zero, and NaN stays NaN.
HWY_INLINE Floats RoundToBf16(Floats x) {
  const auto bits = hn::BitCast(BitsTag(), x);
  const auto is_odd = hn::ShiftRight<16>(bits) & hn::Set(BitsTag(), 1);
  const Floats rounded = hn::BitCast(FloatTag(), bits + is_odd + hn::Set(BitsTag(), 0x7fff));
  const Floats normal =
      hn::IfThenZeroElse(hn::Lt(hn::Abs(x), Splat(std::numeric_limits<float>::min())), rounded);
  return HighHalves(hn::IfThenElse(hn::Eq(x, x), normal, hn::NaN(FloatTag())));
}

inline void RoundToFloats(const float* from, int64_t count, float* row, int64_t first) {
  ForVectors(count, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.Store(RoundToBf16(lanes.Load(from + i)), row + first + i);
  });
}

// Only for a CPU with AVX512_BF16.
HWY_INLINE void AccumulatePairs([[maybe_unused]] Floats a, [[maybe_unused]] Floats b,
                                [[maybe_unused]] Floats& sum) {
#if HWY_TARGET <= HWY_AVX3
  auto raw = sum.raw;
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
#endif
}

#if HWY_TARGET <= HWY_AVX3
// Likewise, as is the next.
HWY_INLINE __m512i NarrowToBf16(Floats first, Floats second) {
  __m512i halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first.raw), "v"(second.raw));
  return halves;
}

// The first `count` values, or two vectors if those are fewer.
HWY_INLINE void NarrowFirst(const float* from, int64_t count, uint16_t* to) {
  const uint32_t lanes = _bzhi_u32(~0U, static_cast<uint32_t>(std::min(count, 2 * kLanes)));
  const Floats low{_mm512_maskz_loadu_ps(lanes, from)};
  const Floats high{_mm512_maskz_loadu_ps(lanes >> kLanes, from + std::min(count, kLanes))};
  _mm512_mask_storeu_epi16(to, lanes, NarrowToBf16(low, high));
}

inline void RoundToPairs(const float* from, int64_t count, float* row, int64_t first) {
  auto* to = reinterpret_cast<uint16_t*>(row) + first;
  int64_t i = 0;
  for (; i + (2 * kLanes) <= count; i += 2 * kLanes) {
    _mm512_storeu_si512(to + i, NarrowToBf16(LoadFloats(from + i), LoadFloats(from + i + kLanes)));
  }
  if (i < count) NarrowFirst(from + i, count - i, to + i);
}
#endif

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
