#include "kernels/vector/elementwise.h"

#include <cmath>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/elementwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

template <bool kCosine>
HWY_INLINE Floats SineOrCosine(Floats x) {
  // Without fused multiply-add, or far from zero, the reduction below loses digits.
  if (!HWY_NATIVE_FMA || !hn::AllTrue(FloatTag(), hn::Lt(hn::Abs(x), Splat(32768.0F)))) {
    float lanes[kLanes];
    StoreFloats(x, lanes);
    for (float& lane : lanes) lane = kCosine ? std::cos(lane) : std::sin(lane);
    return LoadFloats(lanes);
  }
  // x = n pi / 2 + r, with pi / 2 in three parts.
  const Floats shifted = hn::MulAdd(x, Splat(2 / std::numbers::pi_v<float>), Splat(kRoundingShift));
  const Floats n = shifted - Splat(kRoundingShift);
  Floats r = hn::NegMulAdd(n, Splat(0x1.921fb6p0F), x);
  r = hn::MulAdd(n, Splat(0x1.777a5cp-25F), r);
  r = hn::MulAdd(n, Splat(0x1.ee59dap-50F), r);
  const Floats s = r * r;
  const Floats sine = r * Polynomial(s, -0.000195108369F, 0.00833213143F, -0.166666538F, 1.0F);
  const Floats cosine = Polynomial(s, 2.43822487e-05F, -0.00138866785F, 0.0416666195F, -0.5F, 1.0F);
  const Ints quadrant = hn::BitCast(IntTag(), shifted) + hn::Set(IntTag(), kCosine ? 1 : 0);
  const auto odd = hn::RebindMask(FloatTag(), hn::TestBit(quadrant, hn::Set(IntTag(), 1)));
  const Floats sign = hn::BitCast(FloatTag(), hn::ShiftLeft<31>(hn::ShiftRight<1>(quadrant)));
  const Floats y = hn::Xor(hn::IfThenElse(odd, cosine, sine), sign);
  return kCosine ? y : hn::IfThenElse(hn::Eq(x, Splat(0.0F)), x, y);
}

// max(x, 0) + log(1 + e^-|x|), with a term that returns what the sum inside lost to rounding.
HWY_INLINE Floats Softplus(Floats x) {
  const Floats e = Exp(hn::Neg(hn::Abs(x)));
  const Floats sum = Splat(1.0F) + e;
  return AtLeast(x, Splat(0.0F)) + (Log(sum) + ((e - (sum - Splat(1.0F))) / sum));
}

// Highway's one-lane rounding is wrong next to a half, and loses the sign of zero.
#if HWY_TARGET == HWY_SCALAR
Floats RoundDown(Floats x) { return Splat(std::floor(x.raw)); }
Floats RoundUp(Floats x) { return Splat(std::ceil(x.raw)); }
Floats RoundToEven(Floats x) { return Splat(std::nearbyint(x.raw)); }
#else
HWY_INLINE Floats RoundDown(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats RoundUp(Floats x) { return hn::Ceil(x); }
HWY_INLINE Floats RoundToEven(Floats x) { return hn::Round(x); }
#endif

[[gnu::flatten]] void UnaryRow(UnaryOp op, const float* x, float* y, int64_t count) {
  switch (op) {
    case UnaryOp::kAbs:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return hn::Abs(v); });
    case UnaryOp::kNeg:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return hn::Neg(v); });
    case UnaryOp::kFloor:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return RoundDown(v); });
    case UnaryOp::kCeil:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return RoundUp(v); });
    case UnaryOp::kRound:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return RoundToEven(v); });
    case UnaryOp::kReciprocal:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return Splat(1.0F) / v; });
    case UnaryOp::kSqrt:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return hn::Sqrt(v); });
    case UnaryOp::kExp:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return Exp(v); });
    case UnaryOp::kLog:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return Log(v); });
    case UnaryOp::kErf:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return Erf(v); });
    case UnaryOp::kSin:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return SineOrCosine<false>(v); });
    case UnaryOp::kCos:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return SineOrCosine<true>(v); });
    case UnaryOp::kSoftplus:
      return MapRow(x, y, count, [](Floats v) HWY_ATTR { return Softplus(v); });
  }
}

template <BinaryOp kOp>
HWY_INLINE Floats Combine(Floats a, Floats b) {
  if constexpr (kOp == BinaryOp::kAdd) return a + b;
  if constexpr (kOp == BinaryOp::kSub) return a - b;
  if constexpr (kOp == BinaryOp::kMul) return a * b;
  if constexpr (kOp == BinaryOp::kDiv) return a / b;
  if constexpr (kOp == BinaryOp::kMin) return MinOrNaN(a, b);
  if constexpr (kOp == BinaryOp::kMax) return MaxOrNaN(a, b);
  return hn::IfThenElse(hn::Lt(a, Splat(0.0F)), a * b, a);
}

template <BinaryOp kOp>
void RowRow(const float* a, const float* b, float* y, int64_t count) {
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= count; i += kLanes) {
    StoreFloats(Combine<kOp>(LoadFloats(a + i), LoadFloats(b + i)), y + i);
  }
  if (const int64_t rest = count - i; rest > 0) {
    StoreFirst(Combine<kOp>(LoadFirst(a + i, rest), LoadFirst(b + i, rest)), y + i, rest);
  }
}

template <BinaryOp kOp>
void RowScalar(const float* a, const float* b, float* y, int64_t count) {
  MapRow(a, y, count, [scalar = *b](Floats v) HWY_ATTR { return Combine<kOp>(v, Splat(scalar)); });
}

template <BinaryOp kOp>
void ScalarRow(const float* a, const float* b, float* y, int64_t count) {
  MapRow(b, y, count, [scalar = *a](Floats v) HWY_ATTR { return Combine<kOp>(Splat(scalar), v); });
}

template <int kBaseStep, int kExponentStep>
void LibraryPow(const float* a, const float* b, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = std::pow(a[i * kBaseStep], b[i * kExponentStep]);
}

// Unlike sqrt, pow gives +0 for -0 and +inf for -inf.
HWY_INLINE Floats PowerOfHalf(Floats v) {
  return hn::IfThenElse(hn::Eq(v, Splat(-kInfinity)), Splat(kInfinity), hn::Sqrt(v) + Splat(0.0F));
}

void PowOfScalar(const float* a, const float* b, float* y, int64_t count) {
  if (*b == -1) return UnaryRow(UnaryOp::kReciprocal, a, y, count);
  if (*b == 0.5F) return MapRow(a, y, count, [](Floats v) HWY_ATTR { return PowerOfHalf(v); });
  if (*b == 1) return MapRow(a, y, count, [](Floats v) HWY_ATTR { return v; });
  if (*b == 2) return MapRow(a, y, count, [](Floats v) HWY_ATTR { return v * v; });
  if (*b == 3) return MapRow(a, y, count, [](Floats v) HWY_ATTR { return v * v * v; });
  if (*b == 4) return MapRow(a, y, count, [](Floats v) HWY_ATTR { return (v * v) * (v * v); });
  LibraryPow<1, 0>(a, b, y, count);
}

template <BinaryOp kOp>
constexpr BinaryRow kForms[] = {RowRow<kOp>, RowScalar<kOp>, ScalarRow<kOp>};

BinaryRow SelectBinary(BinaryOp op, Operands operands) {
  using enum BinaryOp;
  static constexpr BinaryRow kPowers[] = {LibraryPow<1, 1>, PowOfScalar, LibraryPow<0, 1>};
  // In the order of BinaryOp.
  static constexpr const BinaryRow* kRows[] = {kForms<kAdd>, kForms<kSub>,  kForms<kMul>,
                                               kForms<kDiv>, kForms<kMin>,  kForms<kMax>,
                                               kPowers,      kForms<kPRelu>};
  return kRows[static_cast<int>(op)][static_cast<int>(operands)];
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void Unary(UnaryOp op, const float* x, float* y, int64_t count) {
  SIMD_DISPATCH(UnaryRow)(op, x, y, count);
}

BinaryRow SelectBinary(BinaryOp op, Operands operands) {
  return SIMD_DISPATCH(SelectBinary)(op, operands);
}

}  // namespace openatc
#endif
