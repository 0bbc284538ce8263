// Choosing a model's outputs, and their names in the form "node:index".
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "parser/onnx/model.h"

namespace openatc {

// Each name is a tensor's, or "node:index". Nodes that the new outputs do not need are dropped, so
// their operators may be unknown.
Status ChooseOutputs(const std::vector<std::string>& names, onnx::GraphProto& graph);

// Empty for an output that no node makes.
std::vector<std::string> OutputAliases(const onnx::GraphProto& graph);

}  // namespace openatc
