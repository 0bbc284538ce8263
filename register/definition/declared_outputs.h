// The output types that a node carries with it, so that a kernel without a shape rule can run it
// where the operator's own rule cannot be asked.
//
// A shape is "*" if even its rank is unknown, and else a formula for each dim, between commas. A
// formula is in postfix form, such as "x0.2 2 * 1 +": x0.2 is dim 2 of input 0, "/" rounds down,
// and "?" is not known.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "register/definition/infer.h"

namespace openatc {

inline constexpr std::string_view kUnrankedFormula = "*";

struct DeclaredOutput {
  DType dtype = DType::kUndefined;
  std::string shape = std::string(kUnrankedFormula);
};

// The types of a node's inputs; null for one that is left out.
using InputTypes = ArrayRef<const Type*>;
SmallVector<const Type*> InputTypesOf(const OperandContext& context);

// A number, or else the first place among the inputs that has an equal dim.
std::string FormulaOfDim(InputTypes inputs, size_t input, int axis);
Result<Shape> EvaluateShape(std::string_view formulas, InputTypes inputs);

void DeclareOutputs(ArrayRef<DeclaredOutput> outputs, Attributes& attrs);
bool DeclaresOutputs(const Attributes& attrs);

// A type that it does not give is undefined, and such a shape has no rank.
using OutputRule =
    std::function<Result<std::vector<DeclaredOutput>>(InputTypes, const Attributes&, int outputs)>;

// Adds to what the context has: the node's declaration and, for what that leaves open, what `rule`
// says, if there is one.
Status InferDeclaredOutputs(const OutputRule& rule, InferContext& c);

}  // namespace openatc
