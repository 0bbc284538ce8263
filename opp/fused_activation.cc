#include "opp/fused_activation.h"

#include "register/definition/reg_op.h"

namespace openatc {

void FusedActivationAttrs(OpDeclaration& op) {
  op.ATTR(activation, String, "none")
      .ATTR(activation_alpha, Float, 0.0)
      .ATTR(activation_beta, Float, 0.0);
}

Result<Activation> FusedActivationOf(const Attributes& attrs) {
  const std::optional<Activation::Kind> kind = ParseActivation(attrs.String("activation"));
  if (!kind) return Invalid("there is no activation \"{}\"", attrs.String("activation"));
  return Activation{*kind, attrs.Float("activation_alpha"), attrs.Float("activation_beta")};
}

bool HasFusedActivation(const Attributes& attrs) { return attrs.String("activation") != "none"; }

void SetFusedActivation(Attributes& attrs, const Activation& activation) {
  attrs.Set("activation", ActivationName(activation.kind));
  attrs.Set("activation_alpha", activation.alpha);
  attrs.Set("activation_beta", activation.beta);
}

}  // namespace openatc
