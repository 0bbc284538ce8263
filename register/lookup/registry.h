// The built-in operators. They are all registered before anything looks one up, and never freed.
#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "register/definition/op_def.h"

namespace openatc {

void RegisterBuiltIn(OpDef def);

// Null if there is none.
const OpDef* FindBuiltIn(std::string_view name);
// The same, for a name that a file gave.
Result<const OpDef*> RequireBuiltIn(std::string_view name);

// Sorted by name.
std::vector<const OpDef*> ListBuiltIns();

}  // namespace openatc
