#include "kernels/vector/elementwise.h"

#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <functional>
#include <vector>

#include "kernels/vector/activation.h"
#include "kernels/vector/convert.h"
#include "tests/kernels/each_target.h"
#include "tests/kernels/samples.h"

namespace openatc {
namespace {

const std::vector<float> kSpecial = {0,    -0.0F, kInf,  -kInf,   kNaN,     FLT_MAX,      -FLT_MAX,
                                     1,    -1,    0.5F,  -0.5F,   2.5F,     0.49999997F,  2,
                                     3,    4,     -2.5F, FLT_MIN, -FLT_MIN, FLT_TRUE_MIN, 88.72283F,
                                     88.8F};

// Every exponent and sign, and densely where the functions bend.
const std::vector<float>& AllKinds() {
  static const std::vector<float> values = [] {
    std::vector<float> all = kSpecial;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 99991) {
      all.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    for (const float spread : {2.0F, 8.0F, 110.0F}) {
      for (const float x : Samples(10001, 0, spread)) all.push_back(x);
    }
    return all;
  }();
  return values;
}

constexpr double kThreeUlps = 3 * FLT_EPSILON;
using Reference = double (*)(double);

void CheckEverywhere(const std::function<void(float*, int64_t)>& apply, Reference reference,
                     double relative, double absolute) {
  ForEachTarget([&] {
    const std::vector<float>& x = AllKinds();
    std::vector<float> y = x;
    y.push_back(7);
    apply(y.data(), static_cast<int64_t>(x.size()));
    ASSERT_EQ(y.back(), 7);
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = reference(x[i]);
      const bool keeps_zero =
          absolute > 0 || expected != 0 || std::signbit(y[i]) == std::signbit(expected);
      if (IsClose(y[i], expected, relative, absolute + FLT_TRUE_MIN) && keeps_zero) continue;
      FAIL() << "f(" << x[i] << ") is " << testing::PrintToString(y[i]) << ", not " << expected;
    }
  });
}

TEST(Unary, MatchesLibmOverAllFloats) {
  using enum UnaryOp;
  const struct {
    UnaryOp op;
    Reference reference;
    double relative;
  } cases[] = {
      {kAbs, std::fabs, 0},
      {kNeg, [](double x) { return -x; }, 0},
      {kFloor, std::floor, 0},
      {kCeil, std::ceil, 0},
      {kRound, std::nearbyint, 0},
      {kReciprocal, [](double x) { return 1 / x; }, FLT_EPSILON},
      {kSqrt, std::sqrt, FLT_EPSILON},
      {kExp, std::exp, kThreeUlps},
      {kLog, std::log, kThreeUlps},
      {kErf, std::erf, kThreeUlps},
      {kSin, std::sin, kThreeUlps},
      {kCos, std::cos, kThreeUlps},
      {kSoftplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }, kThreeUlps},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(static_cast<int>(c.op));
    CheckEverywhere([&](float* y, int64_t n) { Unary(c.op, y, y, n); }, c.reference, c.relative, 0);
  }
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Bounded(double x, double low, double high) { return x < low ? low : (x > high ? high : x); }

TEST(Activation, MatchesItsFormulaOverAllFloats) {
  const struct {
    const char* name;
    Reference reference;
    double absolute;
  } cases[] = {
      {"none", [](double x) { return x; }, 0},
      {"relu", [](double x) { return x < 0 ? 0 : x; }, 0},
      {"clip", [](double x) { return Bounded(x, 0.25, 0.75); }, 0},
      {"leaky_relu", [](double x) { return x < 0 ? x / 4 : x; }, 0},
      {"sigmoid", Logistic, 2 * FLT_MIN},
      {"tanh", std::tanh, 0},
      {"hard_sigmoid", [](double x) { return Bounded((x / 4) + 0.75, 0, 1); }, 1e-7},
      {"hard_swish", [](double x) { return x * Bounded((x / 6) + 0.5, 0, 1); }, 2e-7},
      {"silu", [](double x) { return x * Logistic(x); }, 200 * FLT_MIN},
      {"gelu", [](double x) { return x == -kInf ? 0 : x * std::erfc(-x / std::sqrt(2)) / 2; },
       6e-8},
      {"gelu_tanh",
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + (0.044715 * x * x * x)))) / 2;
       },
       1e-7},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    const Activation activation{ParseActivation(c.name).value(), 0.25, 0.75};
    EXPECT_EQ(ActivationName(activation.kind), c.name);
    CheckEverywhere([&](float* y, int64_t n) { Activate(activation, y, y, n); }, c.reference,
                    kThreeUlps, c.absolute);
  }
  EXPECT_FALSE(ParseActivation("Relu"));
}

double Combine(BinaryOp op, double a, double b) {
  const bool has_nan = std::isnan(a) || std::isnan(b);
  const double results[] = {a + b,
                            a - b,
                            a * b,
                            a / b,
                            has_nan ? kNaN : std::fmin(a, b),
                            has_nan ? kNaN : std::fmax(a, b),
                            std::pow(a, b),
                            a < 0 ? a * b : a};
  return results[static_cast<int>(op)];
}

void CheckBinary(BinaryOp op, Operands form, float scalar) {
  const std::vector<float> same(kSpecial.size(), scalar);
  const std::vector<float>& a = form == Operands::kScalarRow ? same : kSpecial;
  const std::vector<float>& b = form == Operands::kScalarRow ? kSpecial : same;
  std::vector<float> y(a.size() + 1, 7);
  SelectBinary(op, form)(form == Operands::kScalarRow ? &scalar : a.data(),
                         form == Operands::kRowScalar ? &scalar : b.data(), y.data(),
                         static_cast<int64_t>(a.size()));
  ASSERT_EQ(y.back(), 7);
  for (size_t i = 0; i < a.size(); ++i) {
    ASSERT_TRUE(IsClose(y[i], Combine(op, a[i], b[i]), kThreeUlps, FLT_TRUE_MIN))
        << "op " << static_cast<int>(op) << " of " << a[i] << " and " << b[i] << " is " << y[i];
  }
}

TEST(Binary, MatchesPlainArithmeticOnAllPairsOfSpecialValues) {
  ForEachTarget([] {
    for (int op = 0; op <= static_cast<int>(BinaryOp::kPRelu); ++op) {
      for (const Operands form : {Operands::kRowRow, Operands::kRowScalar, Operands::kScalarRow}) {
        for (const float scalar : kSpecial) CheckBinary(static_cast<BinaryOp>(op), form, scalar);
      }
    }
  });
}

// The value of 15 bits without a sign, as if the exponent had no code for infinity.
double Magnitude(int bits, int fraction_bits) {
  const int exponent = bits >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const int bias = (1 << (14 - fraction_bits)) - 1;
  return std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                    std::max(exponent, 1) - bias - fraction_bits);
}

// Every value, each halfway point, and the floats on either side of that.
void CheckNarrowFloat(int fraction_bits, decltype(F16ToF32) widen, decltype(F32ToF16) narrow) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  std::vector<float> x = {kInf, -kInf, FLT_MAX};
  std::vector<uint16_t> codes;
  for (const int code : {infinity, infinity | 0x8000, infinity}) codes.push_back(code);
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = Magnitude(bits, fraction_bits);
    const auto half = static_cast<float>((value + Magnitude(bits + 1, fraction_bits)) / 2);
    x.insert(x.end(), {static_cast<float>(-value), std::nextafter(half, 0.0F), half,
                       std::nextafter(half, kInf)});
    for (const int code : {bits | 0x8000, bits, bits + (bits & 1), bits + 1}) codes.push_back(code);
  }
  const auto count = static_cast<int64_t>(x.size());
  std::vector<uint16_t> narrowed(count);
  narrow(x.data(), narrowed.data(), count);
  EXPECT_TRUE(narrowed == codes);
  std::vector<float> widened(count);
  widen(codes.data(), widened.data(), count);
  EXPECT_EQ(widened[1], -kInf);
  for (int64_t i = 3; i < count; i += 4) ASSERT_EQ(widened[i], x[i]);

  std::vector<float> nans(19, std::bit_cast<float>(0x7f800001));
  narrow(nans.data(), narrowed.data(), 19);
  widen(narrowed.data(), nans.data(), 19);
  for (const float value : nans) EXPECT_TRUE(std::isnan(value));
}

TEST(Convert, RoundsToNearestEven) {
  ForEachTarget([] {
    CheckNarrowFloat(10, F16ToF32, F32ToF16);
    CheckNarrowFloat(7, Bf16ToF32, F32ToBf16);
  });
}

}  // namespace
}  // namespace openatc
