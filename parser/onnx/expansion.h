// Finds a model that is past a limit before any work is spent on it.
#pragma once

#include <string_view>

#include "base/status.h"
#include "parser/onnx/model.h"

namespace openatc {

// For bytes that do not parse: an error if that is because their messages nest too deeply.
Status CheckMessageNesting(std::string_view model_bytes);

// Counts the nodes and the nesting that the graph has with each call expanded, in linear time.
Status CheckExpansion(const onnx::GraphProto& graph, const OperatorTable& operators);

}  // namespace openatc
