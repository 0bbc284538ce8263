// The float vector of the present target, and what Highway lacks around it.
#if defined(OPENATC_KERNELS_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_VECTOR_INL_H_
#undef OPENATC_KERNELS_VECTOR_INL_H_
#else
#define OPENATC_KERNELS_VECTOR_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "kernels/simd/simd.h"
// Highway comes after its set-up.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Ints = hn::Vec<IntTag>;
inline constexpr int64_t kLanes = hn::MaxLanes(FloatTag());

HWY_INLINE Floats Splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Floats LoadFloats(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void StoreFloats(Floats value, float* to) { hn::StoreU(value, FloatTag(), to); }

HWY_INLINE hn::Mask<FloatTag> FirstLanes(int64_t count) {
  return hn::FirstN(FloatTag(), static_cast<size_t>(count));
}

// These touch only the first `count` floats, for `count` in [0, kLanes]. Other lanes read as zero.
HWY_INLINE Floats LoadFirst(const float* from, int64_t count) {
#if HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(FirstLanes(count), FloatTag(), from);
#else
  float lanes[kLanes] = {};
  std::copy_n(from, std::min(count, kLanes), lanes);
  return LoadFloats(lanes);
#endif
}

HWY_INLINE void StoreFirst(Floats value, float* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX2
  hn::BlendedStore(value, FirstLanes(count), FloatTag(), to);
#else
  float lanes[kLanes];
  StoreFloats(value, lanes);
  std::copy_n(lanes, std::min(count, kLanes), to);
#endif
}

HWY_INLINE Floats LoadFirstOr(const float* from, int64_t count, float fill) {
  return hn::IfThenElse(FirstLanes(count), LoadFirst(from, count), Splat(fill));
}

// The lanes in use in one step of ForVectors. `Or` puts `fill` into the others.
struct AllLanes {
  static HWY_INLINE Floats Load(const float* from) { return LoadFloats(from); }
  static HWY_INLINE void Store(Floats value, float* to) { StoreFloats(value, to); }
  static HWY_INLINE Floats Or(Floats value, float /*fill*/) { return value; }
};

struct SomeLanes {
  HWY_INLINE Floats Load(const float* from) const { return LoadFirst(from, count); }
  HWY_INLINE void Store(Floats value, float* to) const { StoreFirst(value, to, count); }
  HWY_INLINE Floats Or(Floats value, float fill) const {
    return hn::IfThenElse(FirstLanes(count), value, Splat(fill));
  }
  int64_t count;
};

// Covers [0, count) by calling body(index, lanes) for each vector, the last of which may be
// partial.
template <typename Body>
[[gnu::flatten]] HWY_INLINE void ForVectors(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, AllLanes());
  if (i < count) body(i, SomeLanes{count - i});
}

// Bounds that keep a NaN in `x`. x86 returns its second operand when either is NaN.
template <typename V>
HWY_INLINE V AtLeast(V x, V bound) {
#if HWY_TARGET <= HWY_AVX2
  return hn::Max(bound, x);
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

template <typename V>
HWY_INLINE V AtMost(V x, V bound) {
#if HWY_TARGET <= HWY_AVX2
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

// Extrema that keep a NaN in either operand.
template <typename V>
HWY_INLINE V MaxOrNaN(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), AtLeast(a, b), b);
}

template <typename V>
HWY_INLINE V MinOrNaN(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), AtMost(a, b), b);
}

HWY_INLINE float SumLanes(Floats value) { return hn::GetLane(hn::SumOfLanes(FloatTag(), value)); }

// The sum of term(index, lanes) over [0, count). Short runs add up in float and those in double, so
// that the error does not grow with the count.
template <typename Term>
[[gnu::flatten]] HWY_INLINE double SumOf(int64_t count, Term term) {
  constexpr int64_t kRun = 128 * kLanes;
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + kRun);
    Floats even = Splat(0.0F);
    Floats odd = even;
    for (; i + (2 * kLanes) <= end; i += 2 * kLanes) {
      even += term(i, AllLanes());
      odd += term(i + kLanes, AllLanes());
    }
    ForVectors(end - i,
               [&](int64_t j, auto lanes) HWY_ATTR { even += lanes.Or(term(i + j, lanes), 0.0F); });
    i = end;
    total += SumLanes(even + odd);
  }
  return total;
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
