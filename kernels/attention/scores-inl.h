// What both forms of attention do to a vector of scores.
#if defined(OPENATC_KERNELS_SCORES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_SCORES_INL_H_
#undef OPENATC_KERNELS_SCORES_INL_H_
#else
#define OPENATC_KERNELS_SCORES_INL_H_
#endif

#include <algorithm>

#include "kernels/vector/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Each as 0 or 1.
HWY_INLINE Floats LoadBools(const bool* from, AllLanes /*lanes*/) {
  const auto bytes =
      hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), reinterpret_cast<const uint8_t*>(from));
  return hn::ConvertTo(FloatTag(), hn::PromoteTo(IntTag(), bytes));
}

HWY_INLINE Floats LoadBools(const bool* from, SomeLanes lanes) {
  bool padded[kLanes] = {};
  std::copy_n(from, std::min(lanes.count, kLanes), padded);
  return LoadBools(padded, AllLanes());
}

HWY_INLINE Floats KeptOr(Floats kept, Floats score, float fill) {
  return hn::IfThenElse(hn::Gt(kept, Splat(0.0F)), score, Splat(fill));
}

HWY_INLINE Floats SoftCapped(Floats score, float cap) {
  return Tanh(score / Splat(cap)) * Splat(cap);
}

// What scores are measured from. While all are -inf, any finite number leaves them no weight.
HWY_INLINE Floats OriginOf(Floats largest) {
  return hn::IfThenZeroElse(hn::Eq(largest, Splat(-kInfinity)), largest);
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
