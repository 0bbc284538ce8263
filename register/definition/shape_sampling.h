// Finds the formulas that a shape rule follows, by calling it on sample sizes.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <vector>

#include "graph/ir/ir.h"

namespace openatc {

// A shape for each output, as declared_outputs.h spells it, or none. A dim has a formula only if
// that gave the rule's own answer on every sample that the rule accepted. These are tried: a
// constant, a sum of multiples of free dims, their product, and a quotient as of a strided window.
//
// `may_call` is asked before each call of the rule. If it says no, that sample counts as refused.
std::vector<std::string> SampleShapeRule(const Node& node, llvm::function_ref<bool()> may_call);

}  // namespace openatc
