// Adds checked and typed nodes to a graph, for importers and rewrites.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

// The first failure is kept in status(), and from then on every call returns a value without type
// or rank. So an expansion reads as a formula, and is checked once at its end:
//
//   Value* y = b.Op("Mul", {x, b.Op("Sigmoid", {x})});
//
// What comes back need not be a node's output: small results of known inputs are folded to
// constants, and half floats are cast around an operator that computes ViaFloat.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}
  virtual ~Builder() = default;

  // New nodes take this name and origin, and go ahead of `before` or at the end.
  void SetPlace(std::string name, std::string origin, Node* before = nullptr);

  // A null input is an optional one left out.
  Value* Op(std::string_view op, ArrayRef<Value*> inputs, Attributes attrs = {});
  std::vector<Value*> MultiOp(std::string_view op, ArrayRef<Value*> inputs, int num_outputs,
                              Attributes attrs = {}, std::vector<Subgraph> subgraphs = {});
  // The same for any operator, where the two above name a built-in.
  std::vector<Value*> Apply(const OpDef& def, ArrayRef<Value*> inputs, int num_outputs,
                            Attributes attrs = {}, std::vector<Subgraph> subgraphs = {});

  Value* Constant(Tensor tensor);
  Value* Ints(DimsRef values);  // i64, rank 1
  Value* Int(int64_t value);    // i64, rank 0
  Value* Scalar(DType dtype, double value);
  Value* Cast(Value* value, DType dtype);  // adds nothing where the type is right

  // Records a failure, unless there is one already, and returns the value without type.
  Value* Fail(const Status& failure);
  const Status& status() const { return status_; }
  Graph& graph() { return graph_; }

 protected:
  virtual void OnNodeAdded(Node& /*node*/) {}

 private:
  Result<std::vector<Value*>> Complete(Node& node);
  Result<std::vector<Value*>> ComputeInFloat(Node& node, ArrayRef<Type> result_types);

  Graph& graph_;
  std::string name_;
  std::string origin_;
  Node* before_ = nullptr;
  Status status_;
};

}  // namespace openatc
