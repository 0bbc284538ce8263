#include "graph/ir/verify.h"

#include <llvm/ADT/DenseSet.h>

#include "base/quote.h"
#include "graph/ir/fetch_ahead.h"
#include "graph/ir/limits.h"

namespace openatc {
namespace {

class Verifier {
 public:
  Verifier(int depth, int64_t& num_nodes) : depth_(depth), num_nodes_(num_nodes) {}

  Status Check(const Graph& graph) {
    if (depth_ > kMaxNesting) return NestedTooDeeply();
    for (const Value* input : graph.inputs()) RETURN_IF_ERROR(Define(*input));
    for (const Value* constant : graph.constants()) {
      if (constant->IsUnused()) continue;
      if (constant->constant() == nullptr) return Invalid("a constant in use has no data");
      RETURN_IF_ERROR(Define(*constant));
    }
    for (const Node& node : graph.nodes()) {
      FetchAhead(node.getIterator(), graph.nodes().end());
      if (++num_nodes_ > kMaxNodes) return TooManyNodes();
      if (const Status status = Check(node); !status.ok()) return status.At(node.Describe());
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      if (!defined_.contains(graph.outputs()[i])) {
        return Invalid("output {} is not a value of this graph", Quote(graph.output_name(i)));
      }
    }
    if (uses_listed_ != uses_seen_) return Invalid("a value is read from outside its graph");
    return OkStatus();
  }

 private:
  Status Check(const Node& node) {
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) == nullptr) continue;
      if (!defined_.contains(node.input(i))) {
        return Invalid("input {} is not defined before it in this graph", i);
      }
      ++uses_seen_;
    }
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(Verifier(depth_ + 1, num_nodes_).Check(*subgraph.graph).At(subgraph.name));
    }
    for (const Value* output : node.outputs()) RETURN_IF_ERROR(Define(*output));
    return OkStatus();
  }

  Status Define(const Value& value) {
    if (value.type.kind == ValueKind::kTensor && value.dtype() == DType::kUndefined) {
      return Invalid("value {} has no element type", Quote(value.name));
    }
    if (value.shape().rank() > kMaxRank) {
      return RankTooHigh(value.shape().rank()).At("value " + Quote(value.name));
    }
    defined_.insert(&value);
    uses_listed_ += value.uses().size();
    return OkStatus();
  }

  int depth_;
  int64_t& num_nodes_;  // of the whole model
  llvm::DenseSet<const Value*> defined_;
  size_t uses_listed_ = 0;
  size_t uses_seen_ = 0;
};

}  // namespace

Status Verify(const Graph& graph) {
  int64_t num_nodes = 0;
  return Verifier(/*depth=*/0, num_nodes).Check(graph);
}

}  // namespace openatc
