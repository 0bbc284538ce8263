// What is behind ge::Operator, ge::Graph and ge::AttrValue.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"
#include "register/definition/op_def.h"

namespace openatc {

// One output of an operator.
struct GeOutput {
  std::shared_ptr<GeOperator> op;
  int index = 0;
};

// A static port, or one instance of a dynamic one.
struct GePort {
  std::string name;
  int declaration = 0;  // its position in the prototype
  int instance = 0;
  std::optional<ge::TensorDesc> desc;
  GeOutput source;  // of an input that is connected
};

// A consumer owns its producers.
struct GeOperator {
  GeOperator() = default;
  GeOperator(const GeOperator&) = delete;
  GeOperator& operator=(const GeOperator&) = delete;
  ~GeOperator();

  std::vector<GePort>& ports(PortSide side) { return side == PortSide::kInput ? inputs : outputs; }
  const std::vector<GePort>& ports(PortSide side) const {
    return side == PortSide::kInput ? inputs : outputs;
  }
  const std::vector<PortDef>& declared(PortSide side) const { return prototype.ports(side); }

  // -1 if there is none.
  int FindPort(PortSide side, std::string_view port) const;
  int FindInstance(PortSide side, std::string_view port, size_t instance) const;
  // Replaces a dynamic port's instances. They go to `position`, or where the prototype has them.
  bool CreateInstances(PortSide side, std::string_view port, size_t count,
                       std::optional<size_t> position = std::nullopt);
  // For an input, what was set or else its producer's.
  ge::TensorDesc Describe(PortSide side, size_t index) const;
  bool InputConstant(size_t index, ge::Tensor& data) const;
  // What was set, or else the default. Null if neither exists.
  const ge::AttrValue* FindAttr(std::string_view attr) const;
  void NoteMistake(std::string text);

  std::string name;
  std::string type;
  OpDef prototype;  // what REG_OP has declared so far, or the definition that it was made from
  std::vector<GePort> inputs;
  std::vector<GePort> outputs;
  // Only those that were set, and the hidden tensors that have been asked for.
  mutable std::map<std::string, ge::AttrValue, std::less<>> attrs;
  mutable std::map<std::string, ge::AttrValue, std::less<>> defaults;  // that have been asked for
  // Where it is set, it gets each name that GetAttr is called with.
  std::shared_ptr<std::set<std::string>> asked_attrs;
  std::map<std::string, std::vector<ge::SubgraphBuilder>, std::less<>> subgraphs;
  std::vector<std::shared_ptr<GeOperator>> control_inputs;
  std::vector<std::weak_ptr<GeOperator>> consumers;  // all that ever were
  std::string mistake;                               // the first call that went wrong

  // Set while a callback looks at a node whose producers are in the IR. Gives null where the
  // input's value is not known.
  std::function<const Tensor*(size_t input)> constant_of;

  // For an operator that shows a piece of the IR: what GE has no words for.
  bool is_ir_op = false;
  std::string origin;
  Attributes hidden_attrs;         // also tensors, which are copied only if a plugin reads them
  std::optional<Type> input_type;  // of a Data
};

// With the definition's static ports, and no instances of its dynamic ones.
ge::Operator MakeGeOperator(const std::string& name, const OpDef& def);

void Connect(const GeOutput& source, const std::shared_ptr<GeOperator>& target, size_t input);

struct GeGraph {
  void Add(const std::shared_ptr<GeOperator>& op);
  // Adds every operator that is connected to one that it has.
  void Refresh();
  // What a Data stands for: its index, or its place among the inputs if it has none.
  int64_t DataIndex(const GeOperator& data) const;

  std::string name;
  std::vector<std::shared_ptr<GeOperator>> ops;
  std::vector<std::shared_ptr<GeOperator>> inputs;
  std::vector<GeOutput> outputs;
  // Of a graph that shows the IR: reads each result, through a port of the result's name.
  std::shared_ptr<GeOperator> net_output;
  std::string mistake;
  // From AutoMappingSubgraphIndex: the parent node's input for a data index, and its output for
  // each result.
  std::map<int64_t, int> parent_inputs;
  std::vector<int> parent_outputs;
};

// The outputs that were set, or what the NetOutput reads, or else all outputs of the operators
// that nothing reads.
std::vector<GeOutput> ResultsOf(const GeGraph& graph);

}  // namespace openatc

namespace ge {

struct AttrValue::Impl {
  openatc::AttrType type;
  std::any value;
  bool is_empty_list;
};

struct HandleAccess {
  static const std::shared_ptr<openatc::GeOperator>& Of(const Operator& op) { return op.impl_; }
  static const std::shared_ptr<openatc::GeOperator>& Of(const GNode& node) {
    return node.op_.impl_;
  }
  static openatc::GeGraph& Of(const Graph& graph) { return *graph.impl_; }
  static openatc::AttrType TypeOf(const AttrValue& value) { return value.impl_->type; }

  static Operator Wrap(std::shared_ptr<openatc::GeOperator> impl) {
    Operator op;
    op.impl_ = std::move(impl);
    return op;
  }
  static GNode WrapNode(std::shared_ptr<openatc::GeOperator> impl) {
    GNode node;
    node.op_.impl_ = std::move(impl);
    return node;
  }
};

}  // namespace ge
