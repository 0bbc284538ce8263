// What a model shows of the operators that nothing imports.
#pragma once

#include <string>
#include <vector>

#include "parser/plugin/missing_node.h"
#include "plugin/resolver.h"

namespace openatc {

// Subgraphs and called functions included. A node comes once for each time that it is imported.
Result<std::vector<MissingNode>> FindMissingNodes(const std::string& path,
                                                  const Resolver& resolver);

}  // namespace openatc
