// The named values of one ONNX graph or function body, as its nodes are imported.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "parser/onnx/decode.h"
#include "parser/onnx/model.h"
#include "parser/onnx/region.h"

namespace openatc {

class Scope;

// What all the scopes of one model share.
struct ImportState {
  const OperatorTable& operators;
  TensorDecoder decoder;
  std::vector<const LocalFunction*> open_calls;
  int depth = 0;
  int64_t num_nodes = 0;
  bool met_unknown_operator = false;
  std::set<std::string> notes;  // a set, since a subgraph may be imported several times
  std::vector<std::string> stale_hints;
  std::set<std::string> warned_attributes;
  // Where it is set, it takes the nodes of unknown operators.
  std::function<Status(const onnx::NodeProto&, const Scope&, ImportContext&)> import_unknown;
};

Status ReadOnnxModel(const OnnxSource& source, onnx::ModelProto& model);

// A graph attribute sees the names of the scope that it was written in.
struct BoundAttribute {
  const onnx::AttributeProto* proto = nullptr;
  const Scope* scope = nullptr;
};
using BoundAttributes = std::map<std::string, BoundAttribute, std::less<>>;

class Scope {
 public:
  // The model's graph, or the body of a function. Its nodes' names start with `prefix`.
  Scope(ImportState& state, Region& region, const Opsets& opsets, const BoundAttributes& arguments,
        std::string prefix);
  // A graph attribute that was written in `parent`.
  Scope(const Scope& parent, Region& region);

  Status Define(const std::string& name, Value* value);
  // Imports the initializers and nodes, once the inputs are defined. Returns the outputs.
  Result<std::vector<Value*>> ImportGraph(const onnx::GraphProto& graph);
  // What the model declares for a value, with the names that it gives the dims.
  std::optional<Type> Hint(const std::string& name) const;

 private:
  class NodeScope;

  // A value of this scope's graph. Null for the empty name and an argument that a call leaves out.
  Result<Value*> Find(const std::string& name);
  void CheckHint(const std::string& name, const Type& actual);

  template <typename Proto>
  Status DefineWeight(const std::string& name, const Proto& proto);
  Status ImportNodes(const NodeList& nodes);
  Status ImportNode(const onnx::NodeProto& node, const Callee& callee);
  BoundAttributes BindAttributes(const onnx::NodeProto& node) const;
  Result<std::vector<Value*>> Call(const LocalFunction& function, const onnx::NodeProto& node,
                                   ArrayRef<Value*> inputs);
  Result<std::vector<Value*>> Translate(const Callee& callee, const onnx::NodeProto& node,
                                        std::vector<Value*> inputs);

  ImportState& state_;
  Region& region_;
  const Scope* parent_ = nullptr;
  const Opsets& opsets_;
  const BoundAttributes& arguments_;  // of the function call around this scope
  std::string prefix_;
  llvm::StringMap<Value*> values_;
  llvm::StringMap<const onnx::TypeProto*> hints_;
};

}  // namespace openatc
