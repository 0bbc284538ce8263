// The one kernel of all operators that are a formula of their broadcast inputs. An operator
// supplies only the code for a span, which FusedElementwise can then run too.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

#include "opp/elementwise/broadcast.h"
#include "opp/elementwise/map_elements.h"
#include "register/definition/reg_op.h"

namespace openatc {

// An operator's attributes, as numbers.
struct Coefficients {
  float alpha = 0;
  float beta = 0;
};

// Writes the span's results from `y` on, which may be an operand. Returns false after an integer
// division by zero.
using SpanFunction = bool (*)(const BroadcastSpan& span, void* y, Coefficients coefficients);

struct SpanCode {
  SpanFunction run = nullptr;  // null for a type that the operator does not take
  int cost = 1;                // roughly the scalar operations for one element
  bool takes_repeats = false;  // whether one of two operands may be flagged as repeating
};

using SelectCode = SpanCode (*)(DType last_input_type, Coefficients coefficients);
using ReadCoefficients = Coefficients (*)(const Attributes& attrs);

struct Formula {
  SelectCode select = nullptr;
  ReadCoefficients read = nullptr;
};

std::unique_ptr<Kernel> MakeFormulaKernel(Formula formula);

// The formula of a built-in operator that makes f32 from `arity` inputs of f32, if it has one.
std::optional<Formula> FindFloatFormula(std::string_view op, int arity);

inline Coefficients NoCoefficients(const Attributes& /*attrs*/) { return {}; }

// The clauses that make an operator a formula: .With(Computes<Select>).
template <SelectCode kSelect, ReadCoefficients kRead = NoCoefficients>
void Computes(OpDeclaration& op) {
  op.Elementwise().KernelFactory([] { return MakeFormulaKernel({kSelect, kRead}); });
}

// The ports and shape rule of y = f(x) and of c = f(a, b), all of type "T".
void UnaryPorts(OpDeclaration& op);
void BinaryPorts(OpDeclaration& op);

// The unsigned type of the same size for an integer or a bool, and otherwise `dtype`. Code that
// ignores the sign needs half the loops.
DType WithoutSign(DType dtype);

// Applies kElement, a lambda of `x`, of `x` and Coefficients, or of `a` and `b`. One that can fail
// returns a std::optional. The result has the operands' type, or is a bool.
template <auto kElement, typename T>
bool ApplyToSpan(const BroadcastSpan& span, void* y, [[maybe_unused]] Coefficients coefficients) {
  const auto element = [=, a = span.operand<T>(0), b = span.operand<T>(1)](int64_t i) {
    if constexpr (std::is_invocable_v<decltype(kElement), T>) {
      return kElement(a[i]);
    } else if constexpr (std::is_invocable_v<decltype(kElement), T, T>) {
      return kElement(a[i], b[i]);
    } else {
      return kElement(a[i], coefficients);
    }
  };
  using Element = decltype(element(0));
  if constexpr (std::is_class_v<Element>) {
    for (int64_t i = 0; i < span.size; ++i) {
      const Element result = element(i);
      if (!result) return false;
      static_cast<T*>(y)[i] = *result;
    }
  } else {
    using Stored = std::conditional_t<std::is_same_v<Element, bool>, uint8_t, T>;
    MapElements(static_cast<Stored*>(y), span.size, element);
  }
  return true;
}

// The code of kElement for the one of Ts that `dtype` names.
template <auto kElement, typename... Ts>
SpanCode CodeFor(DType dtype, int cost = 1) {
  SpanFunction run = nullptr;
  ((run = dtype == kDTypeOf<Ts> ? ApplyToSpan<kElement, Ts> : run), ...);
  return {run, cost};
}

template <auto kElement, typename... OtherTypes>
SpanCode CodeForBits(DType dtype, int cost = 1) {
  return CodeFor<kElement, uint8_t, uint16_t, uint32_t, uint64_t, OtherTypes...>(WithoutSign(dtype),
                                                                                 cost);
}

template <auto kElement, typename... OtherTypes>
SpanCode CodeForIntegers(DType dtype, int cost = 1) {
  return CodeFor<kElement, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
                 OtherTypes...>(dtype, cost);
}

// The cost of a call to the maths library, or of an integer division.
inline constexpr int kLibraryCost = 20;

}  // namespace openatc
