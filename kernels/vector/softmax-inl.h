// The steps of a softmax that attention shares.
#if defined(OPENATC_KERNELS_SOFTMAX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_SOFTMAX_INL_H_
#undef OPENATC_KERNELS_SOFTMAX_INL_H_
#else
#define OPENATC_KERNELS_SOFTMAX_INL_H_
#endif

#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// The largest of value(index, lanes) over [0, count). It may drop a NaN, which the sum then shows.
template <typename Value>
[[gnu::flatten]] HWY_INLINE float LargestOf(int64_t count, Value value) {
  Floats even = Splat(-kInfinity);
  Floats odd = even;
  int64_t i = 0;
  for (; i + (2 * kLanes) <= count; i += 2 * kLanes) {
    even = hn::Max(even, value(i, AllLanes()));
    odd = hn::Max(odd, value(i + kLanes, AllLanes()));
  }
  ForVectors(count - i, [&](int64_t j, auto lanes) HWY_ATTR {
    even = hn::Max(even, lanes.Or(value(i + j, lanes), -kInfinity));
  });
  return hn::GetLane(hn::MaxOfLanes(FloatTag(), hn::Max(even, odd)));
}

// e^(x - largest), or 0 if that is under 2^least_power.
HWY_INLINE Floats WeightOf(Floats x, Floats largest, float least_power) {
  // Cheaper than Exp, and the product rounds no worse than the difference does.
  const Floats power = (x - largest) * Splat(std::numbers::log2e_v<float>);
  const auto vanishes = hn::Lt(power, Splat(least_power));
  return Exp2InRange(hn::IfThenElse(vanishes, Splat(kExponentOfZero), power));
}

// The sum of e^(x[i] - largest). With `kStore`, the terms go to `y`. Those under 2^least_power
// count as 0; by default, that is only what no float can hold.
template <bool kStore>
HWY_INLINE float SumOfExponentials(const float* x, float* y, int64_t count, float largest,
                                   float least_power = -151) {
  return static_cast<float>(SumOf(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats term = WeightOf(lanes.Load(x + i), Splat(largest), least_power);
    if constexpr (kStore) lanes.Store(term, y + i);
    return term;
  }));
}

HWY_INLINE void ScaleRow(float* y, int64_t count, float factor) {
  ForVectors(count, [&](int64_t i, auto lanes)
                        HWY_ATTR { lanes.Store(lanes.Load(y + i) * Splat(factor), y + i); });
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
