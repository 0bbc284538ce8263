// Clauses for the functions of one real number.
#pragma once

#include "kernels/vector/activation.h"
#include "kernels/vector/elementwise.h"
#include "opp/elementwise/formula.h"

namespace openatc {

// A vector function takes a few operations for each element, even one such as Erf.
inline constexpr int kVectorFunctionCost = 4;

// Runs the tuned kernel that kFunction names: a UnaryOp or an Activation::Kind.
template <auto kFunction>
bool ApplyTuned(const BroadcastSpan& span, void* y, [[maybe_unused]] Coefficients coefficients) {
  if constexpr (std::is_same_v<decltype(kFunction), UnaryOp>) {
    Unary(kFunction, span.operand<float>(0), static_cast<float*>(y), span.size);
  } else {
    Activate({kFunction, coefficients.alpha, coefficients.beta}, span.operand<float>(0),
             static_cast<float*>(y), span.size);
  }
  return true;
}

template <auto kFunction, auto kElement>
SpanCode SelectTuned(DType dtype, Coefficients /*coefficients*/) {
  if (dtype == DType::kF32) return {ApplyTuned<kFunction>, kVectorFunctionCost};
  return CodeFor<kElement, double>(dtype, kLibraryCost);
}

template <auto kElement>
SpanCode SelectPlain(DType dtype, Coefficients /*coefficients*/) {
  return CodeFor<kElement, float, double>(dtype, kLibraryCost);
}

template <SelectCode kSelect, ReadCoefficients kRead = NoCoefficients>
void RealFunction(OpDeclaration& op) {
  op.With(UnaryPorts).DATATYPE(T, kFloatTypes).With(Computes<kSelect, kRead>);
}

// kFunction for f32, and kElement for f64.
template <auto kFunction, auto kElement, ReadCoefficients kRead = NoCoefficients>
constexpr auto kTuned = RealFunction<SelectTuned<kFunction, kElement>, kRead>;

// kElement for both.
template <auto kElement, ReadCoefficients kRead = NoCoefficients>
constexpr auto kPlain = RealFunction<SelectPlain<kElement>, kRead>;

}  // namespace openatc
