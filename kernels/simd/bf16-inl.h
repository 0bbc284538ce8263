// Rounding to bfloat16, and words that hold a pair of such numbers.
#if defined(OPENATC_KERNELS_BF16_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_BF16_INL_H_
#undef OPENATC_KERNELS_BF16_INL_H_
#else
#define OPENATC_KERNELS_BF16_INL_H_
#endif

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
// Likewise.
inline void RoundToPairs(const float* from, int64_t count, float* row, int64_t first) {
  auto* to = reinterpret_cast<char*>(row) + (first * sizeof(uint16_t));
  const auto narrow = [](Floats values) HWY_ATTR {
    __m256i halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values.raw));
    return halves;
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes, to += sizeof(__m256i)) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), narrow(LoadFloats(from + i)));
  }
  if (i == count) return;
  _mm256_mask_storeu_epi16(to, FirstLanes(count - i).raw, narrow(LoadFirst(from + i, count - i)));
}
#endif

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
