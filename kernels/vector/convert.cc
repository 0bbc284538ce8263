#include "kernels/vector/convert.h"

#include <bit>
#include <cmath>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/convert.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

using HalfBitsTag = hn::Rebind<uint16_t, FloatTag>;

float WidenF16(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  float value = static_cast<float>(magnitude) * 0x1p-24F;  // Right for a denormal.
  if (magnitude >= 0x400) {
    const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    value = std::bit_cast<float>((magnitude << 13) + (rebias << 23));
  }
  return (half & 0x8000U) != 0 ? -value : value;
}

uint16_t NarrowToF16(float value) {
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520.0F) return sign | 0x7c00;
  if (magnitude < 0x1p-14F) return sign | std::lrint(magnitude * 0x1p24F);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - ((127U - 15) << 23);
  return sign | ((bits + 0xfff + ((bits >> 13) & 1)) >> 13);
}

// Highway converts float16 correctly only where the hardware does it.
void F16ToF32(const uint16_t* x, float* y, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    const auto half =
        hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), hn::LoadU(HalfBitsTag(), x + i));
    StoreFloats(hn::PromoteTo(FloatTag(), half), y + i);
  }
#endif
  for (; i < count; ++i) y[i] = WidenF16(x[i]);
}

void F32ToF16(const float* x, uint16_t* y, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    const auto half = hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), LoadFloats(x + i));
    hn::StoreU(hn::BitCast(HalfBitsTag(), half), HalfBitsTag(), y + i);
  }
#endif
  for (; i < count; ++i) y[i] = NarrowToF16(x[i]);
}

void Bf16ToF32(const uint16_t* x, float* y, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Ints bits = hn::PromoteTo(IntTag(), hn::LoadU(HalfBitsTag(), x + i));
    StoreFloats(hn::BitCast(FloatTag(), hn::ShiftLeft<16>(bits)), y + i);
  }
  for (; i < count; ++i) y[i] = std::bit_cast<float>(uint32_t{x[i]} << 16);
}

// Highway's own conversion truncates.
HWY_INLINE hn::Vec<HalfBitsTag> NarrowToBf16(Floats x) {
  const hn::RebindToUnsigned<FloatTag> d;
  const auto bits = hn::BitCast(d, x);
  const auto upper = hn::ShiftRight<16>(bits);
  const auto rounded =
      hn::ShiftRight<16>(bits + hn::Set(d, 0x7fff) + hn::And(upper, hn::Set(d, 1)));
  const auto quiet = hn::Or(upper, hn::Set(d, 0x40));
  const auto result = hn::IfThenElse(hn::RebindMask(d, hn::Eq(x, x)), rounded, quiet);
  return hn::DemoteTo(HalfBitsTag(), hn::BitCast(IntTag(), result));
}

void F32ToBf16(const float* x, uint16_t* y, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(NarrowToBf16(LoadFloats(x + i)), HalfBitsTag(), y + i);
  }
  for (; i < count; ++i) y[i] = hn::GetLane(NarrowToBf16(Splat(x[i])));
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void F16ToF32(const uint16_t* x, float* y, int64_t count) { SIMD_DISPATCH(F16ToF32)(x, y, count); }

void F32ToF16(const float* x, uint16_t* y, int64_t count) { SIMD_DISPATCH(F32ToF16)(x, y, count); }

void Bf16ToF32(const uint16_t* x, float* y, int64_t count) {
  SIMD_DISPATCH(Bf16ToF32)(x, y, count);
}

void F32ToBf16(const float* x, uint16_t* y, int64_t count) {
  SIMD_DISPATCH(F32ToBf16)(x, y, count);
}

}  // namespace openatc
#endif
