// remove_node_type and remove_node_name, which take nodes off a model's two ends.
#pragma once

#include "atc/options/options.h"
#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// They mostly aim at conversions that Horizon's compiler adds, and that this one does not. Fails if
// they name an end of the source model itself, whose loss would change its inputs or outputs.
Status CheckEndRemovals(ArrayRef<CompileOptions::EndRemoval> removals, const Graph& graph);

}  // namespace openatc
