// Passes made of patterns, each rooted at one operator, which a worklist runs to a fixed point:
//
//   Match DropDoubleNeg(Node& neg, Rewriter& rw) {
//     Node* inner = neg.input(0)->ProducerIf("Neg");
//     if (inner == nullptr) return rw.Skip("input is not a Neg");
//     return rw.Replace(neg, inner->input(0));
//   }
//   const PassRegistration kPass("drop-double-neg", Patterns({{"Neg", DropDoubleNeg}}));
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/ir/ir.h"
#include "passes/pass.h"
#include "register/nodes/builder.h"

namespace openatc {

enum class [[nodiscard]] Match : uint8_t { kSkipped, kRewritten };

// A pattern first only reads. Once it has matched, it builds new nodes, which take the root's name
// and place, and ends with Replace. Nodes that this leaves unused are erased, and listed in the new
// ones' `fused_from`. Those around the change are visited again. A Builder failure fails the pass.
class Rewriter : public Builder {
 public:
  Rewriter(Graph& graph, const PassOptions& options) : Builder(graph), options_(options) {}

  const PassOptions& options() const { return options_; }

  Match Skip(std::string_view reason);
  // Each of the node's outputs by a value with the same contents. Null stands for an unused output.
  // A pattern may replace other nodes than its root, and several, so long as it makes no cycle.
  Match Replace(Node& node, ArrayRef<Value*> values);
  Match ReplaceValue(Value* old_value, Value* new_value);

 private:
  friend class PatternDriver;
  void OnNodeAdded(Node& node) override {
    touched_.push_back(&node);
    added_.push_back(&node);
  }

  const PassOptions& options_;
  std::string_view refusal_;
  std::vector<Node*> touched_;
  std::vector<Node*> added_;
  std::vector<Value*> replaced_;
};

struct Pattern {
  std::string_view root;  // a built-in operator, or empty for every node
  Match (*apply)(Node&, Rewriter&);
};

// Nodes are first visited in order, and a node's patterns are tried in the order given.
PassFunction Patterns(std::initializer_list<Pattern> patterns);

// The number in a constant of one element, of any rank. `value` may be null.
std::optional<double> ScalarConstant(const Value* value);
// The input of a two-input node that is not `value`.
Value* OtherInput(const Node& node, const Value* value);

}  // namespace openatc
