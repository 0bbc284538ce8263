#include "tools/opptool/scaffold/formula.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <utility>

namespace openatc::scaffold {

using Kind = Formula::Kind;

Formula Formula::Of(Kind kind, Formula left, Formula right) {
  Formula formula{kind};
  formula.operands.push_back(std::move(left));
  formula.operands.push_back(std::move(right));
  if (kind == Kind::kByLayout) return formula;
  const auto number = Evaluate(formula, [](const Formula&) { return std::optional<int64_t>(); });
  return number ? Number(*number) : formula;
}

std::vector<Formula> Formula::Leaves() const {
  if (operands.empty()) return {*this};
  std::vector<Formula> leaves = operands[0].Leaves();
  for (Formula& leaf : operands[1].Leaves()) {
    if (!llvm::is_contained(leaves, leaf)) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

Formula operator+(Formula a, Formula b) {
  if (b.kind == Kind::kNumber && b.value <= 0 && b.value > INT64_MIN) {
    return std::move(a) - Formula::Number(-b.value);
  }
  return a == Formula::Number(0) ? b : Formula::Of(Kind::kAdd, std::move(a), std::move(b));
}

Formula operator-(Formula a, Formula b) {
  return b == Formula::Number(0) ? a : Formula::Of(Kind::kSubtract, std::move(a), std::move(b));
}

Formula operator*(Formula a, Formula b) {
  if (a == Formula::Number(1)) return b;
  return b == Formula::Number(1) ? a : Formula::Of(Kind::kMultiply, std::move(a), std::move(b));
}

Formula operator/(Formula a, Formula b) {
  return b == Formula::Number(1) ? a : Formula::Of(Kind::kDivide, std::move(a), std::move(b));
}

std::optional<int64_t> Evaluate(const Formula& formula, LeafValues leaves) {
  if (formula.is_open()) return std::nullopt;
  if (formula.kind == Kind::kNumber) return formula.value;
  if (formula.operands.empty()) return leaves(formula);
  const std::optional<int64_t> right = Evaluate(formula.operands[1], leaves);
  if (formula.kind == Kind::kByLayout || !right) return right;
  const std::optional<int64_t> left = Evaluate(formula.operands[0], leaves);
  if (!left) return left;
  const Dim a = *left;
  const Dim b = *right;
  const Dim result = formula.kind == Kind::kAdd        ? a + b
                     : formula.kind == Kind::kSubtract ? a - b
                     : formula.kind == Kind::kMultiply ? a * b
                     : formula.kind == Kind::kDivide   ? FloorDiv(a, b)
                     : formula.kind == Kind::kModulo   ? a - FloorDiv(a, b) * b
                     : formula.kind == Kind::kMin      ? Min(a, b)
                                                       : Max(a, b);
  return result.is_constant() ? std::optional(result.value()) : std::nullopt;
}

}  // namespace openatc::scaffold
