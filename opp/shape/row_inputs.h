// For OpDeclaration::RowInputs, where an operator works along the attribute "axis".
#pragma once

#include "graph/ir/ir.h"

namespace openatc {

inline bool IsAlongLastAxis(const Node& node) {
  const int64_t axis = node.attrs.Int("axis");
  return axis == -1 || (axis >= 0 && axis == node.input(0)->shape().rank() - 1);
}

inline SmallVector<int, 2> RowsIfAlongLastAxis(const Node& node) {
  if (!IsAlongLastAxis(node)) return {};
  return {0};
}

}  // namespace openatc
