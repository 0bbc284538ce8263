// The inputs and outputs of a whole ge::Graph.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "parser/onnx/parser.h"
#include "plugin/ge/handles.h"

namespace openatc {

// In the order of their indices.
std::vector<const GeOperator*> DataOperators(GeGraph& graph);

// From the descriptions of the Data, then changed by `edit` if there is one. The types of a graph
// that shows the IR can only be narrowed, since its import has relied on them.
Result<std::vector<ModelInput>> InputsOf(ArrayRef<const GeOperator*> data, const InputEditor& edit);

// "name:j" for each result that is output j of the operator "name".
std::vector<std::string> ResultAliases(const ge::Graph& graph);

// A graph of the same operators, whose results are these aliases, if there are any.
Result<ge::Graph> WithOutputs(const ge::Graph& graph, const std::vector<std::string>& aliases);

}  // namespace openatc
