// What the importer of one ONNX operator sees. It translates a node of any opset into our
// operators, which follow the newest ONNX meaning. Each file in ops/ has a table of rows:
//
//   const OnnxImporters kRows({
//       {"Relu", /*since=*/1, Direct},
//       {"Clip", /*since=*/1, ClipFromAttributes},
//       {"Clip", /*since=*/11, Direct},
//   });
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "plugin/origin.h"
#include "plugin/resolver.h"
#include "register/nodes/builder.h"

namespace onnx {
class NodeProto;
}

namespace openatc {

// Graph attributes of a node, imported together. Each graph's inputs are its own, then one for each
// of `captures`: the outer values that any of them reads, which the node has to pass on.
struct ImportedSubgraphs {
  std::vector<Subgraph> subgraphs;
  std::vector<Value*> captures;
};

struct SubgraphRequest {
  std::string attribute;
  std::vector<Type> input_types;
  // For a graph that may never run. If it is invalid only for the shapes of the outer values, its
  // error goes here and it comes back null.
  Status* shape_error = nullptr;
};

// The parts of importing that need the model around the node.
class ImportScope {
 public:
  virtual ~ImportScope() = default;
  virtual const onnx::NodeProto& proto() const = 0;
  // What the model's value_info or outputs claim for an output of the node. Only a hint.
  virtual std::optional<Type> DeclaredOutputType(int index) const = 0;
  // A TypeProto attribute of the node.
  virtual Result<Type> TypeAttribute(std::string_view name) const = 0;
  // What a graph attribute declares for each of its inputs, which may be nothing but their number.
  virtual Result<std::vector<Type>> DeclaredSubgraphInputs(std::string_view attribute) const = 0;
  virtual Result<ImportedSubgraphs> ImportSubgraphs(ArrayRef<SubgraphRequest> requests) = 0;
  // Adds the nodes of a graph attribute to the node's own graph, and returns its outputs.
  virtual Result<std::vector<Value*>> InlineSubgraph(std::string_view attribute,
                                                     ArrayRef<Value*> inputs) = 0;
};

// Inputs have their types, and shapes as far as known: an importer must also work without a rank.
// Failures of the Builder and of the accessors below are kept in status(). The parser checks that
// after the importer returns, and adds the node's place to any error.
class ImportContext : public Builder {
 public:
  ImportContext(Graph& graph, ImportScope& scope, const Resolver& resolver)
      : Builder(graph), scope_(scope), resolver_(resolver) {}

  ImportScope& scope() { return scope_; }
  const Resolver& resolver() const { return resolver_; }
  int64_t opset() const { return key.version; }

  int num_inputs() const { return static_cast<int>(inputs.size()); }
  int num_outputs() const { return static_cast<int>(outputs.size()); }
  // A required input: never null.
  Value* input(int index);
  // Null where the node leaves it out.
  Value* optional_input(int index) const { return index < num_inputs() ? inputs[index] : nullptr; }

  // Each removes the attribute from `attrs`, so that the rest can be passed on. Without a fallback
  // the attribute is required.
  int64_t TakeInt(std::string_view attribute, std::optional<int64_t> fallback = std::nullopt);
  float TakeFloat(std::string_view attribute, std::optional<float> fallback = std::nullopt);
  std::string TakeString(std::string_view attribute,
                         std::optional<std::string_view> fallback = std::nullopt);
  // Nothing where the attribute is absent.
  std::optional<Dims> TakeInts(std::string_view attribute);
  std::optional<Attribute> Take(std::string_view attribute, AttrKind kind);

  // Set the node's outputs, in order, and return status(). Surplus values are ignored.
  Status Return(ArrayRef<Value*> values);
  // Makes the node one operator, with the remaining `attrs`.
  Status Emit(std::string_view op, ArrayRef<Value*> op_inputs);

  OriginKey key;
  std::string name;
  Attributes attrs;             // as written, without graphs and types; no defaults filled in
  std::vector<Value*> inputs;   // without absent ones at the end
  std::vector<Value*> outputs;  // null until Return; without unnamed ones at the end

 private:
  ImportScope& scope_;
  const Resolver& resolver_;
};

// Our operator of the same name, with the same inputs and attributes.
Status Direct(ImportContext& c);

struct OnnxImporter {
  std::string_view type;
  int64_t since;
  Status (*import)(ImportContext&);
  // What `opptool doc` and Python's `ops` show, where the built-in operator of this name differs
  // or is missing. It stands on the newest row, and tests compare it with ONNX's definitions.
  //
  //   "(X:T B:T? rest:T* -> Y:T) axis=-1 seed:Float shape:ListInt!"
  //
  // ? marks an optional port, * a dynamic one and ! a required attribute. Graph attributes are
  // left out. A built-in operator's name in front lends its attributes, and its ports if none are
  // given: "ScatterElements() -reduction" is that operator without one attribute.
  std::string_view signature;
  std::string_view doc;  // empty where the built-in operator of this name has the text
};

struct OnnxImporters {
  explicit OnnxImporters(std::initializer_list<OnnxImporter> rows,
                         std::string_view domain = kOnnxDomain, bool are_withdrawn = false);
};

}  // namespace openatc
