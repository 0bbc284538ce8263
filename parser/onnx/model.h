// What an ONNX model's messages say of its structure: order, opsets and local functions.
#pragma once

#include <llvm/ADT/StringRef.h>
#include <onnx/onnx_pb.h>

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/status.h"
#include "parser/onnx/unknown_operators.h"
#include "plugin/origin.h"
#include "plugin/resolver.h"

namespace openatc {

inline constexpr int64_t kNewestOpset = 29;

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Opsets = std::map<std::string, int64_t>;  // by domain, which is never empty

// A nameless node goes by its first output.
const std::string& NodeName(const onnx::NodeProto& node);
// The graphs in the node's attributes.
std::vector<const onnx::GraphProto*> SubgraphsOf(const onnx::NodeProto& node);
// The node's inputs, and the outer values that its subgraphs read.
std::vector<llvm::StringRef> NamesReadBy(const onnx::NodeProto& node);
// In an order in which they can run: the model's own, where that is one.
Result<std::vector<const onnx::NodeProto*>> SortedNodes(const NodeList& nodes);

Result<std::vector<onnx::AttributeProto>> DefaultAttributes(const onnx::FunctionProto& function);

struct LocalFunction {
  const onnx::FunctionProto* proto = nullptr;
  std::vector<onnx::AttributeProto> defaults;
  Opsets opsets;
};

// What a node stands for: a function, a mapping, or nothing that we know.
struct Callee {
  OriginKey key;
  const LocalFunction* function = nullptr;
  const OriginMapping* mapping = nullptr;
};

// Fails if ONNX has, or may have, given the operator another meaning than its importer knows.
Status CheckImporterKnowsOpset(const Callee& callee);

class OperatorTable {
 public:
  static Result<OperatorTable> Create(const onnx::ModelProto& model, const Resolver& resolver);

  const Resolver& resolver() const { return resolver_; }
  const Opsets& opsets() const { return opsets_; }
  // A plugin of the exact version comes first, then the model's own function, then FindOrigin.
  Callee Resolve(const onnx::NodeProto& node, const Opsets& opsets) const;

 private:
  Resolver resolver_;
  Opsets opsets_;
  // By domain and name, then by overload.
  std::map<std::tuple<std::string, std::string>, std::map<std::string, LocalFunction>> functions_;
};

// The nodes of each unknown operator in the model, its subgraphs and the functions that it calls.
std::vector<UnknownOperator> FindUnknownOperators(const onnx::GraphProto& graph,
                                                  const OperatorTable& table);

}  // namespace openatc
