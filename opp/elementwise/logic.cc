// Operators on bools and on the bits of integers.
#include <utility>

#include "opp/elementwise/formula.h"
#include "opp/elementwise/symbolic.h"

namespace openatc {
namespace {

template <auto kElement>
SpanCode SelectBits(DType dtype, Coefficients /*coefficients*/) {
  return CodeForBits<kElement>(dtype);
}

constexpr auto kBoth = []<typename T>(T a, T b) -> T { return a & b; };
constexpr auto kEither = []<typename T>(T a, T b) -> T { return a | b; };
constexpr auto kJustOne = []<typename T>(T a, T b) -> T { return a ^ b; };
constexpr auto kInvert = []<typename T>(T x) -> T { return ~x; };

template <auto kElement>
void Bitwise(OpDeclaration& op) {
  op.With(BinaryPorts).DATATYPE(T, kIntegerTypes).With(Computes<SelectBits<kElement>>);
}

REG_OP(BitwiseAnd).Doc("a & b, with broadcasting.").With(Bitwise<kBoth>);
REG_OP(BitwiseOr).Doc("a | b, with broadcasting.").With(Bitwise<kEither>);
REG_OP(BitwiseXor).Doc("a ^ b, with broadcasting.").With(Bitwise<kJustOne>);
REG_OP(BitwiseNot)
    .Doc("Inverts every bit.")
    .With(UnaryPorts)
    .DATATYPE(T, kIntegerTypes)
    .With(Computes<SelectBits<kInvert>>);

template <auto kElement, ElementRule kRule>
void Logical(OpDeclaration& op) {
  op.With(BinaryPorts).DATATYPE(T, DType::kBool).Infer(Following<kRule>);
  op.With(Computes<SelectBits<kElement>>);
}

Dim AndElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  return Truth(x[0] == 1 && x[1] == 1, x[0] == 0 || x[1] == 0);
}
Dim OrElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  return Truth(x[0] == 1 || x[1] == 1, x[0] == 0 && x[1] == 0);
}
Dim XorElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  return Truth(ProvablyDiffer(x[0], x[1]), x[0] == x[1]);
}
Dim NotElement(ArrayRef<Dim> x, const InferContext& /*c*/) { return Truth(x[0] == 0, x[0] == 1); }

REG_OP(And).Doc("Whether both hold, with broadcasting.").With(Logical<kBoth, AndElement>);
REG_OP(Or).Doc("Whether either holds, with broadcasting.").With(Logical<kEither, OrElement>);
REG_OP(Xor).Doc("Whether just one holds, with broadcasting.").With(Logical<kJustOne, XorElement>);

SpanCode SelectNot(DType dtype, Coefficients /*coefficients*/) {
  return CodeFor<[](uint8_t x) { return x == 0; }, uint8_t>(WithoutSign(dtype));
}

REG_OP(Not)
    .Doc("Logical negation.")
    .With(UnaryPorts)
    .DATATYPE(T, DType::kBool)
    .Infer(Following<NotElement>)
    .With(Computes<SelectNot>);

Status CheckDirection(InferContext& c) {
  const std::string& direction = c.attrs().String("direction");
  if (direction == "LEFT" || direction == "RIGHT") return OkStatus();
  return Invalid("direction is \"{}\"", direction).Fix("use LEFT or RIGHT");
}

// Beta is 1 to the left.
Coefficients Direction(const Attributes& attrs) {
  return {.beta = attrs.String("direction") == "LEFT" ? 1.0F : 0.0F};
}

// A shift that is negative, or by the whole width or more, leaves only copies of the sign.
SpanCode SelectShift(DType dtype, Coefficients direction) {
  constexpr auto kLeft = []<typename T>(T x, T by) -> T {
    return by < 8 * sizeof(T) ? Wrapping(x) << by : 0;
  };
  constexpr auto kRight = []<typename T>(T x, T by) -> T {
    if (static_cast<std::make_unsigned_t<T>>(by) < 8 * sizeof(T)) return x >> by;
    return std::cmp_less(x, 0) ? -1 : 0;
  };
  return direction.beta != 0 ? CodeForBits<kLeft>(dtype) : CodeForIntegers<kRight>(dtype);
}

REG_OP(BitShift)
    .Doc("Shifts bits left or right, with broadcasting.")
    .With(BinaryPorts)
    .REQUIRED_ATTR(direction, String)
    .DATATYPE(T, kIntegerTypes)
    .InferType(CheckDirection)
    .With(Computes<SelectShift, Direction>);

}  // namespace
}  // namespace openatc
