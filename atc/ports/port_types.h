// Flags that change what a model takes and gives, by adding nodes at its ends.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/ir/ir.h"
#include "register/nodes/builder.h"

namespace openatc {

// The error lists the inputs that there are.
Result<Value*> FindInput(const Graph& graph, std::string_view name);

// Gives `input` another type. Its readers get what `convert` makes of it.
Status AdaptInput(Graph& graph, Value* input, const Type& type, std::string_view origin,
                  FunctionRef<Value*(Builder&)> convert);

// --input_fp16_nodes: "a;b".
Status ApplyFp16Inputs(std::string_view text, Graph& graph);

// --output_type: "FP16" or "node:0:FP16;tensor:FP32". `aliases` has "node:index" for each output,
// where the source model has such names.
Status ApplyOutputTypes(std::string_view text, ArrayRef<std::string> aliases, Graph& graph);

}  // namespace openatc
