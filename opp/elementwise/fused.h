// The program of a FusedElementwise node: f32 formulas that run together on one span after
// another, so that what passes between them stays in L1.
#pragma once

#include <string>
#include <vector>

#include "graph/ir/attribute.h"
#include "opp/elementwise/formula.h"

namespace openatc {

inline constexpr int kMaxFusedSteps = 24;

struct FusedStep {
  std::string op;
  // One or two. The node's input i is i, and the result of an earlier step i is -1 - i.
  SmallVector<int64_t, 2> operands;
  Coefficients coefficients;
};

// The last step makes the output. These are the attributes:
//   ops           the operator of each step
//   operands      those of all steps, one after another
//   coefficients  alpha and beta of each step
Attributes WriteFusedSteps(ArrayRef<FusedStep> steps);
Result<std::vector<FusedStep>> ReadFusedSteps(const Attributes& attrs, int num_inputs);

}  // namespace openatc
