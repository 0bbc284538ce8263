// What the author of a custom operator has promised of it. openatc/claims.h defines each promise.
#pragma once

#include <string_view>
#include <vector>

#include "register/definition/op_def.h"

namespace openatc {

inline constexpr std::string_view kChannelsLastAttr = "channels_last";

struct Claims {
  bool is_pure = false;
  bool is_elementwise = false;
  bool works_in_place = false;
  bool takes_channels_last = false;
};

// The definition has its attributes and rules already.
Status ApplyClaims(const Claims& claims, bool takes_any_attribute, OpDef& def);

// For people: "pure", "in place".
std::vector<std::string_view> ClaimsOf(const OpDef& def);

bool HasChannelsLast(const Node& node);
// The attributes of the same node with its channels last.
Attributes WithChannelsLast(const Node& node);

// Notes in `attrs` the claim by which the compiler has moved the axes of a node of this operator.
void RecordLayoutClaim(const OpDef& def, Attributes& attrs);
// The model may run with another build or form of the operator, which has to claim the same.
Status CheckLayoutClaim(const Node& node);

}  // namespace openatc
