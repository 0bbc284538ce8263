// From an ONNX model to a graph of our operators.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "graph/ir/model_description.h"
#include "plugin/resolver.h"

namespace openatc {

struct ModelInput {
  std::string name;
  Type type;
};

using InputEditor = std::function<Status(std::vector<ModelInput>&)>;

struct OnnxSource {
  std::string path;  // external data lies beside it; may be empty where there are `bytes`
  std::optional<std::string_view> bytes;  // used instead of the file, where set
  // May change the types of the inputs before any node is imported. Each free dim has a name.
  InputEditor edit_inputs;
  std::vector<std::string> outputs;  // "tensor" or "node:index", in place of the model's own
  std::vector<std::string>* output_aliases = nullptr;  // gets "node:index" for each output
  Resolver resolver;
  ModelDescription* description = nullptr;  // gets what the model says about itself
};

// Packages are loaded already. Every value of the result has its type, and errors name the file.
Result<std::unique_ptr<Graph>> ParseOnnx(const OnnxSource& source);

struct SurveyedNode {
  std::string name;
  std::string origin;  // "ai.onnx::17::Conv"
  bool is_known = false;
};

// The nodes of the main graph. None if the model cannot be read.
std::vector<SurveyedNode> SurveyOnnx(const OnnxSource& source);

// A dim for `axis` of the input `name`, whose own name none of `inputs` uses.
Dim FreshDim(const std::vector<ModelInput>& inputs, std::string_view name, int axis);

}  // namespace openatc
