// --shape_hint: the input shapes that a model with free dims is tuned for.
#pragma once

#include "atc/options/options.h"
#include "base/status.h"
#include "graph/ir/ir.h"
#include "graph/shapes/dim_hints.h"

namespace openatc {

Result<DimHints> ResolveShapeHint(ArrayRef<InputShape> shapes, const Graph& graph);

}  // namespace openatc
