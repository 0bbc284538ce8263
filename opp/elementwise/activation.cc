// Activation functions. Each keeps NaN, except those that ONNX defines by a comparison with 0 as
// the other choice.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "opp/elementwise/real_function.h"

namespace openatc {
namespace {

using Kind = Activation::Kind;

Coefficients Alpha(const Attributes& attrs) { return {attrs.Float("alpha")}; }

template <typename T>
T Sigmoid(T x) {
  const T small = std::exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <typename T>
T Softplus(T x) {
  return Larger<T>(x, 0) + std::log1p(std::exp(-std::fabs(x)));
}

double ClipToUnit(double x) { return Smaller(Larger(x, 0.0), 1.0); }

SpanCode SelectRelu(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return {ApplyTuned<Kind::kRelu>};
  constexpr auto kRelu = []<typename T>(T x) { return Larger<T>(x, 0); };
  return CodeFor<kRelu, double, int8_t, int16_t, int32_t, int64_t>(dtype);
}
REG_OP(Relu)
    .Doc("max(x, 0).")
    .With(UnaryPorts)
    .DATATYPE(T, TypeSet{kFloatTypes, kSignedTypes})
    .Continuous()
    .With(Computes<SelectRelu>);

constexpr auto kLeakyRelu = [](double x, Coefficients k) { return x < 0 ? k.alpha * x : x; };
REG_OP(LeakyRelu)
    .Doc("x, or alpha * x below 0.")
    .ATTR(alpha, Float, 0.01)
    .Continuous()
    .With(kTuned<Kind::kLeakyRelu, kLeakyRelu, Alpha>);

REG_OP(Sigmoid)
    .Doc("1 / (1 + exp(-x)).")
    .Continuous()
    .With(kTuned<Kind::kSigmoid, [](double x) { return Sigmoid(x); }>);
REG_OP(Tanh)
    .Doc("The hyperbolic tangent.")
    .Continuous()
    .With(kTuned<Kind::kTanh, [](double x) { return std::tanh(x); }>);
REG_OP(Softplus)
    .Doc("log(1 + exp(x)).")
    .Continuous()
    .With(kTuned<UnaryOp::kSoftplus, [](double x) { return Softplus(x); }>);
REG_OP(Softsign)
    .Doc("x / (1 + |x|).")
    .Continuous()
    .With(kPlain<[](auto x) { return x / (1 + std::fabs(x)); }>);

constexpr auto kHardSigmoid = [](double x, Coefficients k) {
  return ClipToUnit(k.alpha * x + k.beta);
};
Coefficients AlphaAndBeta(const Attributes& attrs) {
  return {attrs.Float("alpha"), attrs.Float("beta")};
}
REG_OP(HardSigmoid)
    .Doc("alpha * x + beta, clipped to [0, 1].")
    .ATTR(alpha, Float, 0.2)
    .ATTR(beta, Float, 0.5)
    .Continuous()
    .With(kTuned<Kind::kHardSigmoid, kHardSigmoid, AlphaAndBeta>);

constexpr auto kHardSwish = [](double x) { return x * ClipToUnit(x / 6 + 0.5); };
REG_OP(HardSwish)
    .Doc("x * clip(x / 6 + 0.5, 0, 1).")
    .Continuous()
    .With(kTuned<Kind::kHardSwish, kHardSwish>);

// Beta is 1 for the approximation.
Coefficients GeluForm(const Attributes& attrs) {
  return {.beta = attrs.String("approximate") == "tanh" ? 1.0F : 0.0F};
}

SpanCode SelectGelu(DType dtype, Coefficients form) {
  constexpr auto kByErf = [](double x) {
    return x == kLeast<double> ? 0 : x * (std::erfc(-x / std::numbers::sqrt2) / 2);
  };
  constexpr auto kByTanh = [](double x) {
    return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  };
  return form.beta == 0 ? SelectTuned<Kind::kGeluErf, kByErf>(dtype, form)
                        : SelectTuned<Kind::kGeluTanh, kByTanh>(dtype, form);
}

Status CheckGeluForm(InferContext& c) {
  const std::string& form = c.attrs().String("approximate");
  if (form == "none" || form == "tanh") return OkStatus();
  return Invalid("approximate is \"{}\"", form).Fix("use none or tanh");
}

REG_OP(Gelu)
    .Doc("x times the standard normal CDF of x: exact, or approximated by tanh.")
    .ATTR(approximate, String, "none")
    .InferType(CheckGeluForm)
    .Continuous()
    .With(RealFunction<SelectGelu, GeluForm>);

// y = combine(x, inner(x)) on floats, where `inner` is a tuned kernel that fills an array.
template <typename Inner, typename Combine>
bool ApplyAround(const BroadcastSpan& span, void* y, Inner inner, Combine combine) {
  alignas(64) float values[kSpanBytes / sizeof(float)];
  const float* x = span.operand<float>(0);
  inner(x, values, span.size);
  MapElements(static_cast<float*>(y), span.size,
              [&](int64_t i) { return combine(x[i], values[i]); });
  return true;
}

bool SwishOfFloats(const BroadcastSpan& span, void* y, Coefficients k) {
  const auto gate = [k](const float* x, float* values, int64_t count) {
    MapElements(values, count, [=](int64_t i) { return k.alpha * x[i]; });
    Activate({Kind::kSigmoid}, values, values, count);
  };
  return ApplyAround(span, y, gate, std::multiplies<>());
}

SpanCode SelectSwish(DType dtype, Coefficients coefficients) {
  if (dtype == DType::kF32 && coefficients.alpha != 1) return {SwishOfFloats, kVectorFunctionCost};
  constexpr auto kSwish = [](double x, Coefficients k) { return x * Sigmoid(k.alpha * x); };
  return SelectTuned<Kind::kSilu, kSwish>(dtype, coefficients);
}
REG_OP(Swish)
    .Doc("x * sigmoid(alpha * x).")
    .ATTR(alpha, Float, 1.0)
    .Continuous()
    .With(RealFunction<SelectSwish, Alpha>);

bool MishOfFloats(const BroadcastSpan& span, void* y, Coefficients /*coefficients*/) {
  const auto gate = [](const float* x, float* values, int64_t count) {
    Unary(UnaryOp::kSoftplus, x, values, count);
    Activate({Kind::kTanh}, values, values, count);
  };
  return ApplyAround(span, y, gate, std::multiplies<>());
}

SpanCode SelectMish(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return {MishOfFloats, 2 * kVectorFunctionCost};
  return CodeFor<[](double x) { return x * std::tanh(Softplus(x)); }, double>(dtype, kLibraryCost);
}
REG_OP(Mish).Doc("x * tanh(softplus(x)).").Continuous().With(RealFunction<SelectMish>);

// beta * (x above zero, and alpha * (e^x - 1) below).
bool SeluOfFloats(const BroadcastSpan& span, void* y, Coefficients k) {
  // e^x - 1 = 2t / (1 - t) with t = tanh(x / 2), which keeps its digits next to zero.
  const auto half_tanh = [](const float* x, float* values, int64_t count) {
    Activate({Kind::kClip, -std::numeric_limits<float>::infinity(), 0}, x, values, count);
    MapElements(values, count, [=](int64_t i) { return values[i] / 2; });
    Activate({Kind::kTanh}, values, values, count);
  };
  return ApplyAround(span, y, half_tanh, [k](float x, float t) {
    return k.beta * (std::max(x, 0.0F) + k.alpha * (2 * t / (1 - t)));
  });
}

SpanCode SelectSelu(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return {SeluOfFloats, 2 * kVectorFunctionCost};
  constexpr auto kSelu = [](double x, Coefficients k) {
    return k.beta * (x < 0 ? k.alpha * std::expm1(x) : x);
  };
  return CodeFor<kSelu, double>(dtype, kLibraryCost);
}

Coefficients AlphaAndGamma(const Attributes& attrs) {
  return {attrs.Float("alpha"), attrs.Float("gamma")};
}
REG_OP(Selu)
    .Doc("gamma * x, or gamma * alpha * (exp(x) - 1) below 0.")
    .ATTR(alpha, Float, 1.67326319217681884765625)
    .ATTR(gamma, Float, 1.05070102214813232421875)
    .Continuous()
    .With(RealFunction<SelectSelu, AlphaAndGamma>);

Coefficients AlphaAndOne(const Attributes& attrs) { return {attrs.Float("alpha"), 1}; }
REG_OP(Elu)
    .Doc("x, or alpha * (exp(x) - 1) below 0.")
    .ATTR(alpha, Float, 1.0)
    .Continuous()
    .With(RealFunction<SelectSelu, AlphaAndOne>);

constexpr auto kCelu = [](auto x, Coefficients k) {
  return x < 0 ? k.alpha * std::expm1(x / k.alpha) : x;
};
REG_OP(Celu)
    .Doc("max(x, 0) + min(alpha * (exp(x / alpha) - 1), 0).")
    .ATTR(alpha, Float, 1.0)
    .Continuous()
    .With(kPlain<kCelu, Alpha>);

constexpr auto kThreshold = [](auto x, Coefficients k) { return x > k.alpha ? x : 0; };
REG_OP(ThresholdedRelu)
    .Doc("x above alpha, and 0 elsewhere.")
    .ATTR(alpha, Float, 1.0)
    .With(kPlain<kThreshold, Alpha>);

constexpr auto kShrink = [](auto x, Coefficients k) {
  if (x < -k.alpha) return x + k.beta;
  return x > k.alpha ? x - k.beta : 0;
};
Coefficients LambdaAndBias(const Attributes& attrs) {
  return {attrs.Float("lambd"), attrs.Float("bias")};
}
REG_OP(Shrink)
    .Doc("x - bias above lambd, x + bias below -lambd, and 0 between.")
    .ATTR(lambd, Float, 0.5)
    .ATTR(bias, Float, 0.0)
    .With(kPlain<kShrink, LambdaAndBias>);

}  // namespace
}  // namespace openatc
