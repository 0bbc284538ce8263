// Vector forms of the activations, for the epilogues of kernels.
#if defined(OPENATC_KERNELS_ACTIVATION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_ACTIVATION_INL_H_
#undef OPENATC_KERNELS_ACTIVATION_INL_H_
#else
#define OPENATC_KERNELS_ACTIVATION_INL_H_
#endif

#include "kernels/simd/math-inl.h"
#include "kernels/vector/activation.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

HWY_INLINE Floats Clip(Floats x, Floats low, Floats high) { return AtMost(AtLeast(x, low), high); }

HWY_INLINE Floats HardSigmoid(Floats x, float alpha, float beta) {
  return Clip(hn::MulAdd(x, Splat(alpha), Splat(beta)), Splat(0.0F), Splat(1.0F));
}

// Calls `body` once, with a function from Floats to Floats, so that the choice stays outside the
// loops in `body`. That is compiled once for each kind: keep it small.
template <typename Body>
HWY_INLINE void WithActivation(const Activation& activation, Body body) {
  using enum Activation::Kind;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case kNone:
      return body([](Floats x) HWY_ATTR { return x; });
    case kRelu:
      return body([](Floats x) HWY_ATTR { return AtLeast(x, Splat(0.0F)); });
    case kClip:
      return body([=](Floats x) HWY_ATTR { return Clip(x, Splat(alpha), Splat(beta)); });
    case kLeakyRelu:
      return body([=](Floats x) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, Splat(0.0F)), x * Splat(alpha), x);
      });
    case kSigmoid:
      return body([](Floats x) HWY_ATTR { return Sigmoid(x); });
    case kTanh:
      return body([](Floats x) HWY_ATTR { return Tanh(x); });
    case kHardSigmoid:
      return body([=](Floats x) HWY_ATTR { return HardSigmoid(x, alpha, beta); });
    case kHardSwish:
      return body([](Floats x) HWY_ATTR { return x * HardSigmoid(x, 1.0F / 6, 0.5F); });
    case kSilu:
      return body([](Floats x) HWY_ATTR { return x * Sigmoid(x); });
    case kGeluErf:
      return body([](Floats x) HWY_ATTR { return GeluErf(x); });
    case kGeluTanh:
      return body([](Floats x) HWY_ATTR { return GeluTanh(x); });
  }
}

// One vector, with the choice made in line. A register tile does better to Clip in registers, and
// to leave the other kinds to ActivateTile on the stored tile.
HWY_INLINE Floats Activate(const Activation& activation, Floats x) {
  WithActivation(activation, [&](auto function) HWY_ATTR { x = function(x); });
  return x;
}

// y[i] = function(x[i]).
template <typename Function>
HWY_INLINE void MapRow(const float* x, float* y, int64_t count, Function function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) StoreFloats(function(LoadFloats(x + i)), y + i);
  if (i < count) StoreFirst(function(LoadFirst(x + i, count - i)), y + i, count - i);
}

// This target's openatc::ActivateRows, for callers that have dispatched already.
void ActivateTile(const Activation& activation, float* y, int64_t rows, int64_t columns,
                  int64_t stride);

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
