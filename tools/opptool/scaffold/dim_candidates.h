// The ways in which attributes usually make an output's dim, the likelier first.
#pragma once

#include <vector>

#include "tools/opptool/scaffold/operator_spec.h"

namespace openatc::scaffold {

// A window that slides along the input's `dim`. Only their names tell the attributes' roles, since
// a window of 2 and a stride of 2 explain the same sizes.
std::vector<Formula> WindowCandidates(const OperatorSpec& op, const Formula& dim);

// An attribute as it is, for this axis of the output.
std::vector<Formula> AttributeCandidates(const OperatorSpec& op, const Port& output, int axis);

// The input's `dim` scaled by an attribute, and if `may_shift` also moved by one.
std::vector<Formula> ArithmeticCandidates(const OperatorSpec& op, const Port& output,
                                          const Formula& dim, bool may_shift);

}  // namespace openatc::scaffold
