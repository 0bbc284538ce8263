// Vector functions that hold over the whole float range and keep NaN, as Highway's own do not.
// The polynomials are minimax fits on the ranges named.
#if defined(OPENATC_KERNELS_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_MATH_INL_H_
#undef OPENATC_KERNELS_MATH_INL_H_
#else
#define OPENATC_KERNELS_MATH_INL_H_
#endif

#include <limits>
#include <numbers>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Adding this leaves the nearest integer in a float's lowest bits.
inline constexpr float kRoundingShift = 0x1.8p23F;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Horner's rule, from the highest power down.
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = Splat(highest);
  ((sum = hn::MulAdd(sum, x, Splat(rest))), ...);
  return sum;
}

// 2^n, for a float whose lowest bits hold n + 127.
HWY_INLINE Floats PowerOfTwo(Floats biased) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(IntTag(), biased)));
}

// A power of two that is raised by 2^kLift is a normal float even where the result is a denormal.
// The polynomial beside it is lowered as much, which costs nothing.
inline constexpr float kLift = 32;
inline constexpr float kLowering = 0x1p-32F;
// The lifted power of this exponent has no bit set, so the result is 0 without a slow underflow.
inline constexpr float kExponentOfZero = -127 - kLift;

// k e^(x - n ln 2), for the integer n nearest to x / ln 2.
HWY_INLINE Floats ExpOfRemainder(Floats x, Floats n, float k) {
  // The first part of ln 2 has so few bits that its product with n is exact.
  const Floats r = hn::MulAdd(n, Splat(2.12194440e-4F), hn::MulAdd(n, Splat(-0.693359375F), x));
  return Polynomial(r, k * 0.00138146081F, k * 0.00836871006F, k * 0.041668389F, k * 0.166665211F,
                    k * 0.49999994F, k, k);
}

HWY_INLINE Floats Exp(Floats x) {
  x = AtMost(AtLeast(x, Splat(-105.0F)), Splat(89.0F));
  const Floats shift = Splat(kRoundingShift + 127);
  const Floats n = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), shift) - shift;
  // Two steps of scaling reach the denormals and infinity.
  const Floats half = hn::MulAdd(n, Splat(0.5F), shift);
  return ExpOfRemainder(x, n, 1) * PowerOfTwo(half) * PowerOfTwo(n - (half - shift) + shift);
}

// A cheaper Exp for x <= 0.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  x = AtLeast(x, Splat(kExponentOfZero * std::numbers::ln2_v<float>));
  const Floats shift = Splat(kRoundingShift + 127 + kLift);
  const Floats biased = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), shift);
  return ExpOfRemainder(x, biased - shift, kLowering) * PowerOfTwo(biased);
}

// 2^x for x in [kExponentOfZero, 95]. Elsewhere the result means nothing.
HWY_INLINE Floats Exp2InRange(Floats x) {
  const Floats shift = Splat(kRoundingShift + 127 + kLift);
  const Floats biased = x + shift;
  return PowerOfTwo(biased) * Polynomial(x - (biased - shift), kLowering * 0.00132647203F,
                                         kLowering * 0.00967151299F, kLowering * 0.0555073395F,
                                         kLowering * 0.240222424F, kLowering * 0.693147004F,
                                         kLowering);
}

HWY_INLINE Floats Log(Floats x) {
  const auto denormal = hn::Lt(x, Splat(std::numeric_limits<float>::min()));
  const Ints bits = hn::BitCast(IntTag(), hn::IfThenElse(denormal, x * Splat(0x1p23F), x));
  // x = 2^n (1 + m), with 1 + m between sqrt(1/2) and sqrt(2).
  const Ints exponent = hn::ShiftRight<23>(bits - hn::Set(IntTag(), 0x3f3504f3));
  const Floats m = hn::BitCast(FloatTag(), bits - hn::ShiftLeft<23>(exponent)) - Splat(1.0F);
  const Floats n = hn::ConvertTo(FloatTag(), exponent) - hn::IfThenElseZero(denormal, Splat(23.0F));
  const Floats tail = Polynomial(m, -0.0785945654F, 0.128815889F, -0.131287843F, 0.141812012F,
                                 -0.16624552F, 0.200022861F, -0.250008106F, 0.333333164F, -0.5F);
  Floats y = hn::MulAdd(n, Splat(std::numbers::ln2_v<float>), hn::MulAdd(m * m, tail, m));
  y = hn::IfThenElse(hn::Eq(x, Splat(kInfinity)), x, y);
  y = hn::IfThenElse(hn::Eq(x, Splat(0.0F)), Splat(-kInfinity), y);
  return hn::IfThenElse(hn::Ge(x, Splat(0.0F)), y, hn::NaN(FloatTag()));
}

#if HWY_TARGET <= HWY_AVX3
// 2^(j / 32).
alignas(64) inline constexpr float kFractionalPowers[2 * kLanes] = {
    1.0F,       1.0218972F, 1.0442737F, 1.0671405F, 1.0905077F, 1.1143868F, 1.1387886F, 1.1637249F,
    1.1892071F, 1.2152474F, 1.2418578F, 1.269051F,  1.2968396F, 1.3252367F, 1.3542556F, 1.38391F,
    1.4142135F, 1.4451808F, 1.4768262F, 1.5091645F, 1.5422108F, 1.5759809F, 1.6104903F, 1.6457555F,
    1.6817929F, 1.7186193F, 1.7562522F, 1.7947091F, 1.8340081F, 1.8741677F, 1.9152066F, 1.9571441F};

// As below. With that table, a cubic is enough for the rest of the exponent.
HWY_INLINE Floats Sigmoid(Floats x) {
  x = AtMost(AtLeast(x, Splat(-110.0F)), Splat(40.0F));
  const Floats shift = Splat(kRoundingShift / 32);
  const Floats biased = hn::MulAdd(x, Splat(-std::numbers::log2e_v<float>), shift);
  const Floats n = biased - shift;
  const Floats r =
      hn::MulAdd(n, Splat(-1.9046542e-9F), hn::MulAdd(n, Splat(std::numbers::ln2_v<float>), x));
  const __m512 fraction = _mm512_permutex2var_ps(
      (LoadFloats(kFractionalPowers) * Splat(kLowering)).raw, _mm512_castps_si512(biased.raw),
      (LoadFloats(kFractionalPowers + kLanes) * Splat(kLowering)).raw);
  const Floats power{_mm512_scalef_ps(fraction, n.raw)};
  return Splat(kLowering) /
         hn::MulAdd(power, Polynomial(r, -1.0F / 6, 0.500005F, -1.0F, 1.0F), Splat(kLowering));
}
#else
// 1 / (1 + e^-x), with both sides lowered so that e^-x stays finite until the result is 0.
HWY_INLINE Floats Sigmoid(Floats x) {
  x = AtMost(AtLeast(x, Splat(-110.0F)), Splat(40.0F));
  const Floats shift = Splat(kRoundingShift + 127 - kLift);
  const Floats biased = hn::MulAdd(x, Splat(-std::numbers::log2e_v<float>), shift);
  const Floats power = ExpOfRemainder(hn::Neg(x), biased - shift, 1);
  return Splat(kLowering) / hn::MulAdd(power, PowerOfTwo(biased), Splat(kLowering));
}
#endif

HWY_INLINE Floats Tanh(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats s = a * a;
  const Floats near = hn::MulAdd(
      a * s, Polynomial(s, 0.0164587218F, -0.0526841208F, 0.133209422F, -0.333329588F), a);
  const Floats e = ExpOfNegative(a * Splat(-2.0F));
  const Floats far = (Splat(1.0F) - e) / (Splat(1.0F) + e);
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, Splat(0.55F)), near, far), x);
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats a = AtMost(hn::Abs(x), Splat(4.0F));
  const Floats near = Polynomial(a * a, 7.88911493e-05F, -0.000802083989F, 0.00518953521F,
                                 -0.0268544443F, 0.112836003F, -0.37612626F, 0.128379166F);
  const Floats log2_erfc = Polynomial(a, 0.000240471534F, -0.00398272322F, 0.0304603744F,
                                      -0.14663589F, -0.923010349F, -1.62466574F, -0.000822861795F);
  const Floats far = Splat(1.0F) - Exp2InRange(log2_erfc);
  return hn::CopySign(hn::IfThenElse(hn::Gt(a, Splat(1.0F)), far, hn::MulAdd(a, near, a)), x);
}

// x P(x) for the normal distribution P, as max(x, 0) - |x| P(-|x|). A fit's own error must stay
// under the rounding's, since it is the same for like inputs, and so adds up in the next layer.
// The tiny offsets keep a dead channel's denormals, which are slow on some CPUs, out of each step.
#if HWY_TARGET <= HWY_AVX3
// Lane k has the tail at (k + t) / 2.5 for |t| <= 1/2, as a polynomial in t. The last is zero.
alignas(64) inline constexpr float kNormalTail[6][kLanes] = {
    {-9.9341756e-05F, -6.4485546e-05F, 1.0315445e-05F, 5.850038e-05F, 5.4664244e-05F,
     2.3119366e-05F, -2.893255e-06F, -1.1654842e-05F, -9.424892e-06F, -4.8860625e-06F,
     -1.8797783e-06F, -5.657681e-07F, -1.3672651e-07F, -2.6934636e-08F, -4.3674895e-09F, 0},
    {-2.1042017e-06F, -4.4204242e-04F, -5.789575e-04F, -3.8641714e-04F, -8.4815125e-05F,
     1.1311236e-04F, 1.5714811e-04F, 1.14326365e-04F, 5.91993e-05F, 2.3653849e-05F, 7.550367e-06F,
     1.9614258e-06F, 4.1938011e-07F, 7.4354816e-08F, 1.0988574e-08F, 0},
    {4.2560007e-03F, 3.299647e-03F, 1.1124561e-03F, -9.113053e-04F, -1.8456858e-03F,
     -1.7277213e-03F, -1.1370697e-03F, -5.7752576e-04F, -2.3497806e-04F, -7.805994e-05F,
     -2.1410548e-05F, -4.8836228e-06F, -9.308987e-07F, -1.4881137e-07F, -2.0002211e-08F, 0},
    {-7.629266e-08F, 1.1784251e-02F, 1.8539842e-02F, 1.8641736e-02F, 1.4198009e-02F, 8.638749e-03F,
     4.2998516e-03F, 1.7730702e-03F, 6.103001e-04F, 1.7620422e-04F, 4.2813714e-05F, 8.775397e-06F,
     1.5199209e-06F, 2.2274847e-07F, 2.764952e-08F, 0},
    {-1.5957691e-01F, -1.4730805e-01F, -1.1587662e-01F, -7.7674426e-02F, -4.4368334e-02F,
     -2.1596387e-02F, -8.957812e-03F, -3.16618e-03F, -9.536352e-04F, -2.4476086e-04F,
     -5.3532163e-05F, -9.977023e-06F, -1.5845314e-06F, -2.1444444e-07F, -2.4731095e-08F, 0},
    {5.0e-01F, 3.4457827e-01F, 2.1185541e-01F, 1.1506967e-01F, 5.479929e-02F, 2.275013e-02F,
     8.197535e-03F, 2.5551303e-03F, 6.871383e-04F, 1.5910892e-04F, 3.1671407e-05F, 5.4126044e-06F,
     7.933451e-07F, 9.9648034e-08F, 1.0718268e-08F, 0}};

HWY_INLINE Floats GeluErf(Floats x) {
  const Floats a = hn::Min(hn::Abs(x), Splat(6.0F));
  const Floats raised = a + Splat(0x1p-60F);
  const Floats lane = hn::MulAdd(raised, Splat(2.5F), Splat(kRoundingShift));
  const Floats t = hn::MulAdd(raised, Splat(2.5F), Splat(kRoundingShift) - lane);
  const auto coefficient = [&](int i) HWY_ATTR {
    return Floats{
        _mm512_permutexvar_ps(_mm512_castps_si512(lane.raw), LoadFloats(kNormalTail[i]).raw)};
  };
  Floats tail = coefficient(0);
#pragma GCC unroll 5
  for (int i = 1; i < 6; ++i) tail = hn::MulAdd(tail, t, coefficient(i));
  return hn::NegMulAdd(a, tail, AtLeast(x, Splat(0.0F)));
}
#else
// The logarithm of the tail is nearly a parabola, which makes this cheaper than Erf.
HWY_INLINE Floats GeluErf(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats log2_tail = Polynomial(a + Splat(0x1p-60F), -2.39689825e-06F, 3.46209927e-05F,
                                      -0.000165966267F, -0.00017980246F, 0.0071113212F,
                                      -0.0525234938F, -0.459201187F, -1.15110576F, -1.0F);
  return AtLeast(x, Splat(0.0F)) -
         hn::IfThenElseZero(hn::Lt(a, Splat(6.0F)), a * Exp2InRange(log2_tail));
}
#endif

// (1 + tanh u) / 2 is the sigmoid of 2u.
HWY_INLINE Floats GeluTanh(Floats x) {
  constexpr float kTwiceRoot = 1.59576912F;  // 2 sqrt(2 / pi)
  return x * Sigmoid(x * Polynomial(x * x, kTwiceRoot * 0.044715F, kTwiceRoot));
}

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
