// Dot products of the small integers within each 32-bit lane.
#if defined(OPENATC_KERNELS_DOT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_DOT_INL_H_
#undef OPENATC_KERNELS_DOT_INL_H_
#else
#define OPENATC_KERNELS_DOT_INL_H_
#endif

#include "kernels/simd/arm_dot.h"
#include "kernels/simd/vector-inl.h"
#include "kernels/simd/vnni.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Each lane of `sum` gains the products of its four unsigned bytes of `a` and signed bytes of `b`.
// The x86 vector targets may call it only if HasVnni.
HWY_INLINE void AddDotProduct(Ints a, Ints b, Ints& sum) {
#if HWY_TARGET <= HWY_AVX2
  auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX2
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#else
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#endif
  sum.raw = raw;
#else
  const Ints low_byte = hn::Set(IntTag(), 0xff);
  sum += (a & low_byte) * hn::ShiftRight<24>(hn::ShiftLeft<24>(b));
  sum += (hn::ShiftRight<8>(a) & low_byte) * hn::ShiftRight<24>(hn::ShiftLeft<16>(b));
  sum += (hn::ShiftRight<16>(a) & low_byte) * hn::ShiftRight<24>(hn::ShiftLeft<8>(b));
  sum += (hn::ShiftRight<24>(a) & low_byte) * hn::ShiftRight<24>(b);
#endif
}

// The same for signed bytes in both. Only Arm has it, and only with `arm_dot`.
#if HWY_TARGET == HWY_NEON
HWY_INLINE void AddSignedDotProduct(Ints a, Ints b, Ints& sum) {
  auto raw = sum.raw;
  asm volatile(WITH_ARM_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(raw) : "w"(a.raw), "w"(b.raw));
  sum.raw = raw;
}
#else
void AddSignedDotProduct(Ints a, Ints b, Ints& sum);
#endif

// In each lane, the sum of the products of its signed halves.
HWY_INLINE Ints DotOfHalves(Ints a, Ints b) {
#if HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET <= HWY_AVX2
  return Ints{_mm256_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](Ints x) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return (low(a) * low(b)) + (hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b));
#endif
}

// AddDotProduct without VNNI, for sums that fit 16 bits: each half of a lane gains two products.
// Only the x86 vector targets have it.
#if HWY_TARGET <= HWY_AVX2
HWY_INLINE void AddDotInHalves(Ints a, Ints b, Ints& sum) {
  auto raw = sum.raw;
  decltype(raw) pairs;
  asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
               : "+v"(raw), "=&v"(pairs)
               : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
}
#else
void AddDotInHalves(Ints a, Ints b, Ints& sum);
#endif

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
