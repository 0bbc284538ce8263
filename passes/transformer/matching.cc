#include "passes/transformer/matching.h"

#include <algorithm>
#include <cmath>

#include "passes/movement/sources.h"
#include "passes/rewriter.h"

namespace openatc {

Node* SoleProducer(const Value* value, std::string_view op) {
  return value->HasOneUse() ? value->ProducerIf(op) : nullptr;
}

std::optional<double> ScalarBeside(const Value* constant, const Value* other) {
  if (constant->shape().rank() > std::max(other->shape().rank(), 0)) return std::nullopt;
  return ScalarConstant(constant);
}

bool IsModerate(double factor) {
  constexpr double kLargest = 1e6;
  return std::fabs(factor) <= kLargest && std::fabs(factor) >= 1 / kLargest;
}

std::optional<Scaled> ScalingBy(const Node* node) {
  if (node == nullptr || !(node->Is("Mul") || node->Is("Div"))) return std::nullopt;
  Value* value = node->input(node->Is("Mul") && node->input(0)->constant() != nullptr ? 1 : 0);
  const std::optional<double> number = ScalarBeside(OtherInput(*node, value), value);
  if (!number || value->dtype() != DType::kF32 || !IsModerate(*number)) return std::nullopt;
  return Scaled{value, node->Is("Mul") ? *number : 1 / *number};
}

bool IsConstantAlongRows(const Value* constant, const Value* x, int axes) {
  const Shape& shape = constant->shape();
  if (constant->constant() == nullptr || shape.rank() > x->shape().rank()) return false;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] != 1 && (axis < -axes || shape[axis] != x->shape()[axis])) return false;
  }
  return x->shape().DropFront(x->shape().rank() - axes).is_static();
}

bool IsLastAxis(std::optional<double> axis, const Value* x) {
  return axis == -1 || (x->shape().has_rank() && axis == x->shape().rank() - 1);
}

bool SwapsLastAxes(const Node* node) {
  if (node == nullptr || !node->Is("Transpose")) return false;
  std::optional<Dims> perm = PermutationOf(*node);
  if (!perm || perm->size() < 2) return false;
  std::swap(perm->back(), (*perm)[perm->size() - 2]);
  return std::is_sorted(perm->begin(), perm->end());
}

}  // namespace openatc
