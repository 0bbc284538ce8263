// The operators that this process knows. Safe to use from any thread.
#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"
#include "register/definition/op_def.h"

namespace openatc {

// Definitions are never freed. A second one from the same library supersedes the first.
const OpDef& RegisterOp(OpDef def);

// Of several libraries' definitions, that of the best LibraryRank, and else a Python
// operator's. Null if there is none.
const OpDef* FindOp(OpSet set, std::string_view name);
Result<const OpDef*> DefOf(OpSet set, std::string_view op, const Attributes& attrs);
Result<const OpDef*> DefOf(const Node& node);

// The definitions that FindOp gives, sorted by name.
std::vector<const OpDef*> ListOps(OpSet set);

}  // namespace openatc
