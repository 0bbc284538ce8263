// Moving floats between lanes, for any number of lanes.
#if defined(OPENATC_KERNELS_SHUFFLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_SHUFFLE_INL_H_
#undef OPENATC_KERNELS_SHUFFLE_INL_H_
#else
#define OPENATC_KERNELS_SHUFFLE_INL_H_
#endif

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Every other element of `first` followed by `second`.
#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Floats Evens(Floats first, Floats /*second*/) { return first; }
HWY_INLINE Floats Odds(Floats /*first*/, Floats second) { return second; }
#else
HWY_INLINE Floats Evens(Floats first, Floats second) {
  return hn::ConcatEven(FloatTag(), second, first);
}
HWY_INLINE Floats Odds(Floats first, Floats second) {
  return hn::ConcatOdd(FloatTag(), second, first);
}
#endif

// The sums of neighbours in `first` followed by `second`.
HWY_INLINE Floats PairSums(Floats first, Floats second) {
  return Evens(first, second) + Odds(first, second);
}

HWY_INLINE void TransposeSquare(Floats (&rows)[kLanes]) {
#pragma GCC unroll 4
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Floats parted[kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      parted[i] = Evens(rows[2 * i], rows[(2 * i) + 1]);
      parted[i + (kLanes / 2)] = Odds(rows[2 * i], rows[(2 * i) + 1]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) rows[i] = parted[i];
  }
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
