#pragma once

#include <string_view>

#include "base/status.h"
#include "register/definition/infer.h"

namespace openatc {

// Accepts an absent input. `what` names the input and its axes, as in "B [directions,2*hidden]".
inline Status ExpectShape(const OperandContext& c, int input, const Shape& expected,
                          std::string_view what) {
  if (!c.has_input(input) || !ProvablyDiffer(c.shape(input), expected)) return OkStatus();
  return Invalid("{} has shape {}, but must have {}", what, c.shape(input), expected)
      .Fix("make the sizes of the node's inputs and its attributes agree");
}

// The size of each of `heads` equal parts of an input's last axis.
inline Result<Dim> HeadSize(const OperandContext& c, int input, int64_t heads,
                            std::string_view what) {
  const Dim width = c.shape(input)[-1];
  if (heads > 0 && (!width.is_constant() || width.value() % heads == 0)) {
    return FloorDiv(width, heads);
  }
  return Invalid("{} {} does not split into {} heads", what, c.shape(input), heads)
      .Fix("give a number of heads that divides the last axis");
}

}  // namespace openatc
