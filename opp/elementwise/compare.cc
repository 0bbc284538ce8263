// Comparisons, tests of floats, and the choice that they drive.
#include <cmath>

#include "opp/elementwise/formula.h"
#include "opp/elementwise/symbolic.h"

namespace openatc {
namespace {

void ComparisonPorts(OpDeclaration& op) {
  op.INPUT(a, "T").INPUT(b, "T").OUTPUT(c, "bool").ViaFloat().InPlace({0, 1});
}

SpanCode SelectEqual(DType dtype, Coefficients /*coefficients*/) {
  constexpr auto kEqual = []<typename T>(T a, T b) { return a == b; };
  return CodeForBits<kEqual, float, double, std::string_view>(dtype);
}

Dim EqualElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  return Truth(x[0] == x[1], ProvablyDiffer(x[0], x[1]));
}

REG_OP(Equal)
    .Doc("a == b, with broadcasting.")
    .With(ComparisonPorts)
    .DATATYPE(T, TypeSet{kNumberTypes, DType::kBool, DType::kString})
    .Infer(Following<EqualElement>)
    .With(Computes<SelectEqual>);

template <auto kCompare>
SpanCode SelectOrder(DType dtype, Coefficients /*coefficients*/) {
  return CodeForIntegers<kCompare, float, double>(dtype);
}

// Whether input kHigh exceeds the other by at least kMargin.
template <int kHigh, int kMargin>
Dim OrderElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  const Dim high = x[kHigh];
  const Dim low = x[1 - kHigh];
  return Truth(ProvablyAtLeast(high, low + kMargin), ProvablyAtLeast(low, high + (1 - kMargin)));
}

template <auto kCompare, ElementRule kRule>
void Ordering(OpDeclaration& op) {
  op.With(ComparisonPorts).DATATYPE(T, kNumberTypes).Infer(Following<kRule>);
  op.With(Computes<SelectOrder<kCompare>>);
}

constexpr auto kBelow = []<typename T>(T a, T b) { return a < b; };
constexpr auto kAtMost = []<typename T>(T a, T b) { return a <= b; };
constexpr auto kAbove = []<typename T>(T a, T b) { return a > b; };
constexpr auto kAtLeast = []<typename T>(T a, T b) { return a >= b; };

REG_OP(Less).Doc("a < b, with broadcasting.").With(Ordering<kBelow, OrderElement<1, 1>>);
REG_OP(LessOrEqual).Doc("a <= b, with broadcasting.").With(Ordering<kAtMost, OrderElement<1, 0>>);
REG_OP(Greater).Doc("a > b, with broadcasting.").With(Ordering<kAbove, OrderElement<0, 1>>);
REG_OP(GreaterOrEqual)
    .Doc("a >= b, with broadcasting.")
    .With(Ordering<kAtLeast, OrderElement<0, 0>>);

template <auto kTest>
SpanCode SelectTest(DType dtype, Coefficients /*coefficients*/) {
  return CodeFor<kTest, float, double>(dtype);
}

void TestPorts(OpDeclaration& op) {
  op.INPUT(x, "T").OUTPUT(y, "bool").DATATYPE(T, kFloatTypes).Infer(SameShape).ViaFloat();
}

REG_OP(IsNaN)
    .Doc("Whether each element is a NaN.")
    .With(TestPorts)
    .With(Computes<SelectTest<[](auto x) { return std::isnan(x); }>>);

// The two values to look for. NaN equals nothing.
Coefficients SoughtInfinities(const Attributes& attrs) {
  return {attrs.Bool("detect_negative") ? -INFINITY : NAN,
          attrs.Bool("detect_positive") ? INFINITY : NAN};
}
constexpr auto kIsSought = [](auto x, Coefficients k) { return x == k.alpha || x == k.beta; };

REG_OP(IsInf)
    .Doc("Whether each element is infinite, with a choice of signs.")
    .With(TestPorts)
    .ATTR(detect_negative, Int, 1)
    .ATTR(detect_positive, Int, 1)
    .With(Computes<SelectTest<kIsSought>, SoughtInfinities>);

template <typename T>
bool Choose(const BroadcastSpan& span, void* y, Coefficients /*coefficients*/) {
  const auto* condition = span.operand<uint8_t>(0);
  const T* a = span.operand<T>(1);
  const T* b = span.operand<T>(2);
  MapElements(static_cast<T*>(y), span.size, [=](int64_t i) {
    // Reading both first leaves no branch to mispredict.
    const T if_true = a[i];
    const T if_false = b[i];
    return condition[i] != 0 ? if_true : if_false;
  });
  return true;
}

SpanCode SelectWhere(DType dtype, Coefficients /*coefficients*/) {
  SpanCode code;
  DispatchSize(dtype, [&]<typename T>(T) { code.run = Choose<T>; });
  return code;
}

Dim WhereElement(ArrayRef<Dim> x, const InferContext& /*c*/) {
  if (x[0].is_constant()) return x[0].value() != 0 ? x[1] : x[2];
  return x[1] == x[2] ? x[1] : Dim::Unknown();
}

REG_OP(Where)
    .Doc("Takes from one tensor where the condition holds, and else from the other.")
    .INPUT(condition, "bool")
    .INPUT(x, "T")
    .INPUT(y, "T")
    .OUTPUT(output, "T")
    .DATATYPE(T, kAllTypes)
    .Infer(Following<WhereElement>)
    .InPlace({1, 2})
    .MovesData()
    .With(Computes<SelectWhere>);

}  // namespace
}  // namespace openatc
