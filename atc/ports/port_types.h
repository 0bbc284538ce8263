// Flags that change what a model takes and gives, by adding nodes at its ends.
#pragma once

#include <string>
#include <string_view>

#include "atc/options/options.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/ir/ir.h"
#include "register/nodes/builder.h"

namespace openatc {

// The error lists the inputs that there are.
Result<Value*> FindInput(const Graph& graph, std::string_view name);

// Labels an input as NHWC, and returns whether it was so already.
bool LabelChannelsLast(const Value* input, Program& program);

// `image.input` is filled in.
void RecordImageInput(const Value* input, ImageInput image, Program& program);

// Gives `input` another type. Its readers get what `convert` makes of it.
Status AdaptInput(Graph& graph, Value* input, const Type& type, std::string_view origin,
                  FunctionRef<Value*(Builder&)> convert);

Status ApplyFp16Inputs(ArrayRef<std::string> names, Graph& graph);

// `aliases` has "node:index" for each output, where the source model has such names.
Status ApplyOutputTypes(ArrayRef<OutputType> types, ArrayRef<std::string> aliases, Graph& graph);

}  // namespace openatc
