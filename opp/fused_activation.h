// The attributes by which an operator applies an activation to its own result.
#pragma once

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "kernels/vector/activation.h"

namespace openatc {

class OpDeclaration;

// For OpDeclaration::With. Declares "activation", "activation_alpha" and "activation_beta".
void FusedActivationAttrs(OpDeclaration& op);

Result<Activation> FusedActivationOf(const Attributes& attrs);
bool HasFusedActivation(const Attributes& attrs);
void SetFusedActivation(Attributes& attrs, const Activation& activation);

}  // namespace openatc
