// A loop for short runs whose results each combine several inputs.
#if defined(OPENATC_KERNELS_PAIRS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_PAIRS_INL_H_
#undef OPENATC_KERNELS_PAIRS_INL_H_
#else
#define OPENATC_KERNELS_PAIRS_INL_H_
#endif

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Covers [0, count) by calling body(first, second, lanes) with the places of two vectors, which
// share the cost of the body's own loop. The last ones overlap, so the body must not read what it
// writes. Only a run shorter than a vector needs masks.
template <typename Body>
[[gnu::flatten]] HWY_INLINE void ForVectorPairs(int64_t count, Body body) {
  if constexpr (kLanes > 1) {
    if (count < kLanes) return body(0, 0, SomeLanes{count});
  }
  const int64_t last = count - kLanes;
  int64_t i = 0;
  for (; i < last; i += 2 * kLanes) body(i, std::min(i + kLanes, last), AllLanes());
  if (i < count) body(last, last, AllLanes());
}

// Calls body(taps), where a small count is a constant, so that the body's loops unroll.
template <int64_t kFirst, int64_t kSecond, typename Body>
[[gnu::flatten]] HWY_INLINE void WithTaps(int64_t taps, Body body) {
  if (taps == kFirst) return body(std::integral_constant<int64_t, kFirst>());
  if (taps == kSecond) return body(std::integral_constant<int64_t, kSecond>());
  body(taps);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
