// How a symbolic dim depends on the names in it.
#pragma once

#include <set>
#include <string>

#include "graph/shapes/dim.h"

namespace openatc {

std::set<std::string> NamesIn(Dim dim);

// Whether `dim` is provably 0 for all sizes that make `cause` 0.
bool IsZeroWhenever(Dim dim, Dim cause);

}  // namespace openatc
