// What an operator's type and shape rules see. The compiler calls them with symbolic dims, and the
// runtime calls the same rules with real sizes.
#pragma once

#include <optional>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

struct OpDef;

// One input of a node, as far as it is known. An absent input has no type.
struct Operand {
  const Type* type = nullptr;
  const Tensor* data = nullptr;
};

// The inputs of a node before it runs.
class OperandContext {
 public:
  OperandContext(const Node& node, ArrayRef<Operand> operands) : node_(node), operands_(operands) {}

  const Node& node() const { return node_; }
  const Attributes& attrs() const { return node_.attrs; }
  int num_inputs() const { return static_cast<int>(operands_.size()); }
  int num_outputs() const { return node_.num_outputs(); }
  bool has_input(int index) const {
    return index < num_inputs() && operands_[index].type != nullptr;
  }
  const Type& type(int index) const;
  DType dtype(int index) const { return type(index).dtype; }
  const Shape& shape(int index) const { return type(index).shape; }

 protected:
  const Tensor* data(int index) const { return has_input(index) ? operands_[index].data : nullptr; }

 private:
  const Node& node_;
  ArrayRef<Operand> operands_;
};

// A rule checks all that its kernel relies on: no kernel runs on shapes that its rule has refused.
// Where it lacks a value or a dim, it says what it can (at least the rank, if it can) and succeeds.
class InferContext : public OperandContext {
 public:
  // During a run nobody reads the outputs' elements, and following them would allocate.
  InferContext(const Node& node, ArrayRef<Operand> operands, bool follows_elements = true);

  // The contents of an input that decide an output's shape, where they are known. Asking tells the
  // runtime to call this rule, and then Prepare, again whenever those contents change.
  const Tensor* constant(int index);
  std::optional<Dims> constant_ints(int index);
  // The same, element by element: some may be symbolic or unknown. Nothing if even their number is.
  std::optional<DimList> ints(int index);

  // The contents of a small input, only for passing on with SetElements.
  std::optional<std::vector<Dim>> elements(int index) const;

  // Outputs past the node's last are ignored, so a rule may set optional ones without asking.
  Type& output(int index) { return index < num_outputs() ? outputs_[index] : ignored_; }
  Status SetShape(int index, Shape shape);
  // After SetShape. Ignored where the output is not a small integer or bool tensor.
  void SetElements(int index, ArrayRef<Dim> values);

  ArrayRef<Type> outputs() const { return outputs_; }
  // The inputs whose contents the rule asked for.
  ArrayRef<int> consulted() const { return consulted_; }

 private:
  void Consult(int index);

  SmallVector<Type, 1> outputs_;
  Type ignored_;
  SmallVector<int, 4> consulted_;
  bool follows_elements_;
};

// Checks the node's ports and attributes against `def`, and fills in the defaults.
Status Conform(const OpDef& def, Node& node);
// Checks the input types, then runs the operator's rules. The node has been through Conform.
Status RunRules(const OpDef& def, InferContext& context);
// Only the types. It lets half floats pass where the operator computes ViaFloat.
Status RunTypeRule(const OpDef& def, InferContext& context);

SmallVector<Operand, 6> OperandsOf(const Node& node);
// Conforms the node and sets the types of its outputs. An error names the node.
Status InferNode(Node& node);
// Every node, subgraphs included.
Status InferGraph(Graph& graph);

// Common shape rules.
Status SameShape(InferContext& c);       // output 0 has the shape of input 0
Status BroadcastShape(InferContext& c);  // output 0 has the broadcast shape of all inputs

}  // namespace openatc
