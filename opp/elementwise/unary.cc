// Arithmetic on one number.
#include <cmath>

#include "opp/elementwise/real_function.h"
#include "opp/elementwise/symbolic.h"

namespace openatc {
namespace {

using enum UnaryOp;

REG_OP(Floor).Doc("Rounds down.").With(kTuned<kFloor, [](double x) { return std::floor(x); }>);
REG_OP(Ceil).Doc("Rounds up.").With(kTuned<kCeil, [](double x) { return std::ceil(x); }>);
REG_OP(Round)
    .Doc("Rounds to the nearest integer, and halves to the even one.")
    .With(kTuned<kRound, [](double x) { return std::nearbyint(x); }>);
REG_OP(Reciprocal)
    .Doc("1 / x.")
    .Continuous()
    .With(kTuned<kReciprocal, [](double x) { return 1 / x; }>);
REG_OP(Sqrt)
    .Doc("The square root.")
    .Continuous()
    .With(kTuned<kSqrt, [](double x) { return std::sqrt(x); }>);
REG_OP(Exp)
    .Doc("e to the power x.")
    .Continuous()
    .With(kTuned<kExp, [](double x) { return std::exp(x); }>);
REG_OP(Log).Doc("The natural logarithm.").With(kTuned<kLog, [](double x) { return std::log(x); }>);
REG_OP(Expm1)
    .Doc("exp(x) - 1, which is also precise near 0.")
    .Continuous()
    .With(kPlain<[](auto x) { return std::expm1(x); }>);
REG_OP(Log1p)
    .Doc("log(1 + x), which is also precise near 0.")
    .With(kPlain<[](auto x) { return std::log1p(x); }>);
REG_OP(Erf)
    .Doc("The error function.")
    .Continuous()
    .With(kTuned<kErf, [](double x) { return std::erf(x); }>);
REG_OP(Sin).Doc("The sine.").Continuous().With(kTuned<kSin, [](double x) { return std::sin(x); }>);
REG_OP(Cos)
    .Doc("The cosine.")
    .Continuous()
    .With(kTuned<kCos, [](double x) { return std::cos(x); }>);
REG_OP(Tan).Doc("The tangent.").With(kPlain<[](auto x) { return std::tan(x); }>);
REG_OP(Asin).Doc("The inverse sine.").With(kPlain<[](auto x) { return std::asin(x); }>);
REG_OP(Acos).Doc("The inverse cosine.").With(kPlain<[](auto x) { return std::acos(x); }>);
REG_OP(Atan)
    .Doc("The inverse tangent.")
    .Continuous()
    .With(kPlain<[](auto x) { return std::atan(x); }>);
REG_OP(Sinh)
    .Doc("The hyperbolic sine.")
    .Continuous()
    .With(kPlain<[](auto x) { return std::sinh(x); }>);
REG_OP(Cosh)
    .Doc("The hyperbolic cosine.")
    .Continuous()
    .With(kPlain<[](auto x) { return std::cosh(x); }>);
REG_OP(Asinh)
    .Doc("The inverse hyperbolic sine.")
    .Continuous()
    .With(kPlain<[](auto x) { return std::asinh(x); }>);
REG_OP(Acosh)
    .Doc("The inverse hyperbolic cosine.")
    .With(kPlain<[](auto x) { return std::acosh(x); }>);
REG_OP(Atanh)
    .Doc("The inverse hyperbolic tangent.")
    .With(kPlain<[](auto x) { return std::atanh(x); }>);

constexpr auto kNegate = []<typename T>(T x) -> T { return -Wrapping(x); };

SpanCode SelectNeg(DType dtype, Coefficients /*coefficients*/) {
  return dtype == DType::kF32 ? SpanCode{ApplyTuned<kNeg>} : CodeForBits<kNegate, double>(dtype);
}

Dim NegElement(ArrayRef<Dim> x, const InferContext& /*c*/) { return Dim(0) - x[0]; }

REG_OP(Neg)
    .Doc("-x.")
    .With(UnaryPorts)
    .DATATYPE(T, TypeSet{kFloatTypes, kSignedTypes})
    .Infer(Following<NegElement>)
    .Continuous()
    .With(Computes<SelectNeg>);

SpanCode SelectAbs(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return {ApplyTuned<kAbs>};
  if (dtype == DType::kF64) return CodeFor<[](double x) { return std::fabs(x); }, double>(dtype);
  constexpr auto kMagnitude = []<typename T>(T x) {
    return std::is_unsigned_v<T> || x > 0 ? x : kNegate(x);
  };
  return CodeForIntegers<kMagnitude>(dtype);
}

Dim AbsElement(ArrayRef<Dim> x, const InferContext& /*c*/) { return Max(x[0], Dim(0) - x[0]); }

REG_OP(Abs)
    .Doc("|x|.")
    .With(UnaryPorts)
    .DATATYPE(T, kNumberTypes)
    .Infer(Following<AbsElement>)
    .Continuous()
    .With(Computes<SelectAbs>);

SpanCode SelectSign(DType dtype, Coefficients /*coefficients*/) {
  constexpr auto kSign = []<typename T>(T x) -> T {
    if (x == 0) return 0;
    if (IsNaN(x)) return x;
    return x > 0 ? 1 : -1;
  };
  return CodeForIntegers<kSign, float, double>(dtype);
}

REG_OP(Sign)
    .Doc("-1, 0 or 1, as x is below, at or above 0.")
    .With(UnaryPorts)
    .DATATYPE(T, kNumberTypes)
    .With(Computes<SelectSign>);

}  // namespace
}  // namespace openatc
