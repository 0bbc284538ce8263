// Arithmetic on two numbers. Integers wrap around, and dividing one by zero is an error.
#include <cmath>
#include <optional>

#include "kernels/vector/elementwise.h"
#include "opp/elementwise/formula.h"
#include "opp/elementwise/symbolic.h"

namespace openatc {
namespace {

template <BinaryOp kOp>
bool ApplyTuned(const BroadcastSpan& span, void* y, Coefficients /*coefficients*/) {
  using enum Operands;
  const Operands form = span.repeats[0] ? kScalarRow : kRowRow;
  SelectBinary(kOp, span.repeats[1] ? kRowScalar : form)(
      span.operand<float>(0), span.operand<float>(1), static_cast<float*>(y), span.size);
  return true;
}

template <BinaryOp kOp>
constexpr SpanCode kTunedCode = {ApplyTuned<kOp>, kOp == BinaryOp::kPow ? 4 : 1, true};

// For operators whose integer results have the same bits with and without a sign.
template <BinaryOp kOp, auto kElement>
SpanCode SelectWrapping(DType dtype, Coefficients /*coefficients*/) {
  return dtype == DType::kF32 ? kTunedCode<kOp> : CodeForBits<kElement, double>(dtype);
}

template <BinaryOp kOp, auto kElement, int kCost = 1>
SpanCode SelectByType(DType dtype, Coefficients /*coefficients*/) {
  return dtype == DType::kF32 ? kTunedCode<kOp> : CodeForIntegers<kElement, double>(dtype, kCost);
}

template <SelectCode kSelect, Dim (*kOnDims)(Dim, Dim)>
void Arithmetic(OpDeclaration& op) {
  constexpr ElementRule kRule = [](ArrayRef<Dim> x, const InferContext&) {
    return kOnDims(x[0], x[1]);
  };
  op.With(BinaryPorts).DATATYPE(T, kNumberTypes).With(Computes<kSelect>);
  op.Infer([](InferContext& c) { return BroadcastElements(c, kRule); });
}

constexpr auto kAdd = []<typename T>(T a, T b) -> T { return Wrapping(a) + Wrapping(b); };
constexpr auto kSubtract = []<typename T>(T a, T b) -> T { return Wrapping(a) - Wrapping(b); };
constexpr auto kMultiply = []<typename T>(T a, T b) -> T { return Wrapping(a) * Wrapping(b); };
constexpr auto kLarger = []<typename T>(T a, T b) { return Larger(a, b); };
constexpr auto kSmaller = []<typename T>(T a, T b) { return Smaller(a, b); };

REG_OP(Add)
    .Doc("a + b, with broadcasting.")
    .Continuous()
    .With(Arithmetic<SelectWrapping<BinaryOp::kAdd, kAdd>, operator+ >);
REG_OP(Sub)
    .Doc("a - b, with broadcasting.")
    .Continuous()
    .With(Arithmetic<SelectWrapping<BinaryOp::kSub, kSubtract>, operator- >);
REG_OP(Mul)
    .Doc("a * b, with broadcasting.")
    .Continuous()
    .With(Arithmetic<SelectWrapping<BinaryOp::kMul, kMultiply>, operator*>);
// The importer chains these two for more than two inputs.
REG_OP(Max)
    .Doc("The largest of the inputs, with broadcasting.")
    .With(Arithmetic<SelectByType<BinaryOp::kMax, kLarger>, Max>);
REG_OP(Min)
    .Doc("The smallest of the inputs, with broadcasting.")
    .With(Arithmetic<SelectByType<BinaryOp::kMin, kSmaller>, Min>);

// The lowest integer divided by -1 would trap.
template <typename T>
bool IsMinusOne(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

constexpr auto kDivide = []<typename T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return a / b;
  } else {
    if (b == 0) return std::optional<T>();
    return std::optional<T>(IsMinusOne(b) ? kSubtract(T{0}, a) : a / b);
  }
};

REG_OP(Div)
    .Doc("a / b, with broadcasting. Integers round toward zero.")
    .Continuous()
    .With(Arithmetic<SelectByType<BinaryOp::kDiv, kDivide, kLibraryCost>, TruncatedDiv>);

// With the sign of the dividend, as in C.
constexpr auto kRemainder = []<typename T>(T a, T b) -> std::optional<T> {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    if (b == 0) return std::nullopt;
    return IsMinusOne(b) ? 0 : a % b;
  }
};

// With the sign of the divisor, as in Python.
constexpr auto kModulo = []<typename T>(T a, T b) -> std::optional<T> {
  const std::optional<T> rest = kRemainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == T{0}) return std::copysign(T{0}, b);
  }
  if (rest && *rest != 0 && (*rest > 0) != (b > 0)) return *rest + b;
  return rest;
};

// Beta is 1 for C's remainder.
Coefficients ModForm(const Attributes& attrs) { return {.beta = attrs.Bool("fmod") ? 1.0F : 0.0F}; }

SpanCode SelectMod(DType dtype, Coefficients form) {
  if (form.beta != 0) return CodeForIntegers<kRemainder, float, double>(dtype, kLibraryCost);
  return CodeForIntegers<kModulo, float, double>(dtype, kLibraryCost);
}

Dim ModElement(ArrayRef<Dim> x, const InferContext& c) {
  if (x[1] == 0) return Dim::Unknown();
  return x[0] - x[1] * (c.attrs().Bool("fmod") ? TruncatedDiv(x[0], x[1]) : FloorDiv(x[0], x[1]));
}

REG_OP(Mod)
    .Doc("The remainder, with the divisor's sign or, under `fmod`, the dividend's.")
    .With(BinaryPorts)
    .ATTR(fmod, Int, 0)
    .DATATYPE(T, kNumberTypes)
    .Infer(Following<ModElement>)
    .With(Computes<SelectMod, ModForm>);

// A negative power of an integer is a quotient, and rounds toward zero.
constexpr auto kIntegerPower = []<typename T>(T base, T exponent) -> std::optional<T> {
  if (exponent < 0 && base == 0) return std::nullopt;
  if (exponent < 0 && base != 1 && base != -1) return 0;
  T result = 1;
  for (auto bits = Wrapping(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = kMultiply(result, base);
    base = kMultiply(base, base);
  }
  return result;
};

SpanCode SelectPow(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return kTunedCode<BinaryOp::kPow>;
  constexpr auto kPower = [](double base, double exponent) { return std::pow(base, exponent); };
  if (dtype == DType::kF64) return CodeFor<kPower, double>(dtype, kLibraryCost);
  return CodeFor<kIntegerPower, int32_t, int64_t>(dtype, kLibraryCost);
}

// The importer casts a base and an exponent of different types.
REG_OP(Pow)
    .Doc("x to the power y, with broadcasting.")
    .With(BinaryPorts)
    .DATATYPE(T, TypeSet{kFloatTypes, kIndexTypes})
    .Continuous()
    .With(Computes<SelectPow>);

constexpr auto kPRelu = []<typename T>(T x, T slope) {
  return x >= T{0} ? x : kMultiply(x, slope);
};

Status InferPRelu(InferContext& c) {
  ASSIGN_OR_RETURN(const Shape shape, Broadcast(c.shape(0), c.shape(1)));
  if (!ProvablyDiffer(shape, c.shape(0))) return SameShape(c);
  return Invalid("the slope {} does not broadcast to the input {}", c.shape(1), c.shape(0))
      .Fix("give the slope a size of 1, or the input's size, along each axis");
}

REG_OP(PRelu)
    .Doc("x, or slope * x below 0, where the slopes broadcast.")
    .With(BinaryPorts)
    .DATATYPE(T, kNumberTypes)
    .Infer(InferPRelu)
    .Continuous()
    .With(Computes<SelectByType<BinaryOp::kPRelu, kPRelu>>);

}  // namespace
}  // namespace openatc
