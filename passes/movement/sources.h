// Looks through the operators that only move data.
#pragma once

#include <optional>

#include "graph/ir/ir.h"
#include "register/definition/op_def.h"

namespace openatc {

// How many nodes a pattern follows backwards. Many readers of one long chain would make a pass
// quadratic.
inline constexpr int kMaxLookBack = 16;

// Nothing where the rank is not known.
inline std::optional<Dims> PermutationOf(const Node& transpose) {
  const int rank = transpose.output()->shape().rank();
  if (rank < 0) return std::nullopt;
  Dims perm;
  for (int i = 0; i < rank; ++i) {
    const int64_t axis = transpose.attrs.Has("perm") ? transpose.attrs.Ints("perm")[i] : -1 - i;
    perm.push_back(axis < 0 ? axis + rank : axis);
  }
  return perm;
}

// The input of the view that makes `value`, if one does.
inline Value* ViewSource(const Value* value) {
  const Node* node = value->producer();
  return node != nullptr && node->def->is_view ? node->input(0) : nullptr;
}

}  // namespace openatc
