// GE's registration macros, as pieces of the catalog, and operators by their type's name.
#pragma once

#include <map>
#include <string>

#include "graph/operator_factory.h"
#include "plugin/catalog.h"
#include "plugin/ge/handles.h"

namespace openatc {

// What the REG_OP that defined `creator` declares, for the library that is loading.
Declaration DeclareWith(const std::string& type, const ge::OpCreator& creator);

// An operator of a built-in type, or of one that was declared in any way.
Result<ge::Operator> CreateGeOperator(const std::string& name, const std::string& type);

// The prototypes of include/ops.
const std::map<std::string, ge::OpCreator, std::less<>>& BuiltInGeCreators();

}  // namespace openatc
