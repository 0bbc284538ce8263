// --shape_hint: the input shapes that a model with free dims is tuned for.
#pragma once

#include <string_view>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "graph/shapes/dim_hints.h"

namespace openatc {

// `text` has the syntax of --input_shape.
Result<DimHints> ReadShapeHint(std::string_view text, const Graph& graph);

}  // namespace openatc
