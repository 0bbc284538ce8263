// The intermediate representation: graphs of nodes that read and make values.
#pragma once

#include <llvm/ADT/simple_ilist.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/data/dense_tensor.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"

namespace openatc {

class Graph;
class Node;
struct OpDef;

// Plugins reuse ONNX's names with other meanings, so an operator is known by a set and a name.
enum class OpSet : uint8_t { kBuiltin, kCustom };

struct Use {
  Node* node;
  int index;  // among the node's inputs
};

// The tensor of the source model whose contents a value has.
struct SourceTensor {
  std::string name;       // empty if there is no such tensor
  std::string node;       // that made it there
  std::vector<int> axes;  // the value is that tensor transposed by these; empty if it is not
};

// A graph input, a constant, or the output of a node.
class Value {
 public:
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  // Null unless this is a constant.
  const Tensor* constant() const { return constant_.defined() ? &constant_ : nullptr; }
  Node* producer() const { return producer_; }
  // The producer, if it is the built-in operator `op` and this is its first output.
  Node* ProducerIf(std::string_view op) const;
  int output_index() const { return output_index_; }

  ArrayRef<Use> uses() const { return uses_; }  // by nodes, in no particular order
  bool is_graph_output() const { return !output_slots_.empty(); }
  // Being a graph output counts as a use.
  bool HasOneUse() const { return uses_.size() + output_slots_.size() == 1; }
  bool IsUnused() const { return uses_.empty() && output_slots_.empty(); }
  // The node that reads this, if that is the only use.
  Node* OnlyUser() const { return HasOneUse() && !uses_.empty() ? uses_[0].node : nullptr; }

  // For people: it may be empty or repeated, except among a model's inputs.
  std::string name;
  Type type;
  SourceTensor source;

 private:
  friend class Graph;
  friend class Node;
  Value() = default;

  Tensor constant_;
  Node* producer_ = nullptr;
  int output_index_ = 0;
  std::vector<Use> uses_;
  std::vector<int> output_slots_;
};

// A subgraph sees nothing of its parent: what it needs from there, its node passes as inputs.
struct Subgraph {
  std::string name;
  std::unique_ptr<Graph> graph;
};

class Node : public llvm::ilist_node<Node> {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  OpSet set() const { return set_; }
  const std::string& op() const { return op_; }
  bool Is(std::string_view builtin_op) const {
    return set_ == OpSet::kBuiltin && op_ == builtin_op;
  }
  bool is_erased() const { return is_erased_; }

  // An optional input that is left out is null, and so is any past the last.
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  Value* input(int index) const { return index < num_inputs() ? inputs_[index] : nullptr; }
  ArrayRef<Value*> inputs() const { return inputs_; }
  void SetInput(int index, Value* value);  // adds inputs as needed

  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  Value* output(int index = 0) const { return outputs_[index]; }
  ArrayRef<Value*> outputs() const { return outputs_; }

  // The place for a message: `node "stem/conv" (Conv, opset 17)`.
  std::string Describe() const;

  // What the operator is. Null in a graph that was only read, until it is resolved.
  const OpDef* def = nullptr;
  std::string name;    // in the source model
  std::string origin;  // what it was there, such as "Conv, opset 17"
  // The other source nodes whose work this one took over.
  std::vector<std::string> fused_from;
  std::string device;  // where it runs and keeps its outputs; empty for the CPU
  Attributes attrs;
  std::vector<Subgraph> subgraphs;

 private:
  friend class Graph;
  Node(OpSet set, std::string_view op);

  OpSet set_;
  std::string op_;
  bool is_erased_ = false;
  std::vector<Value*> inputs_;
  std::vector<int> use_positions_;  // in each input's uses, so that dropping one takes no search
  std::vector<Value*> outputs_;     // owned
};

// Owns its nodes and values, whose addresses are stable until Compact. Every edit takes time in
// proportion to what it changes. To add a node with checks and inferred types, use Builder.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  Value* AddInput(std::string input_name, Type type);
  Value* AddConstant(Tensor tensor, std::string constant_name = "");
  // Appends, or inserts ahead of `before`.
  Node* AddNode(OpSet set, std::string_view op, ArrayRef<Value*> inputs, int num_outputs,
                Node* before = nullptr);
  // An output keeps its name when its value is replaced. One value may be several outputs.
  void AddOutput(std::string output_name, Value* value);
  void SetOutput(int index, Value* value);

  ArrayRef<Value*> inputs() const { return inputs_; }
  ArrayRef<Value*> outputs() const { return outputs_; }
  const std::string& output_name(int index) const { return output_names_[index]; }
  ArrayRef<Value*> constants() const { return constants_; }  // perhaps unused, until Compact
  // In an order in which they can run.
  llvm::simple_ilist<Node>& nodes() { return nodes_; }
  const llvm::simple_ilist<Node>& nodes() const { return nodes_; }

  void ReplaceAllUses(Value* old_value, Value* new_value);
  // Unlinks a node whose outputs are unused.
  void Erase(Node* node);
  // Frees the data of a constant that is unused, ahead of Compact.
  static void ReleaseIfUnused(Value* value);
  // Frees erased nodes and unused constants.
  void Compact();
  // Restores an order in which the nodes can run, moving as few as it can. Fails on a cycle.
  Status SortNodes();

  std::string name;

 private:
  std::vector<Value*> inputs_;     // owned
  std::vector<Value*> constants_;  // owned
  std::vector<Value*> outputs_;
  std::vector<std::string> output_names_;
  llvm::simple_ilist<Node> nodes_;   // owned
  llvm::simple_ilist<Node> erased_;  // owned
};

}  // namespace openatc
