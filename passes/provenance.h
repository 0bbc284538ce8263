// Keeps track of what a graph's nodes and values were in the source model: Node::fused_from and
// Value::source. RunPass and the rewriter call these, so a pass seldom has to.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <string>
#include <vector>

#include "graph/ir/ir.h"
#include "om/byte_levels.h"
#include "passes/pass.h"

namespace openatc {

// Gives each named result of a freshly imported graph, and of its subgraphs, its own source. Of
// results with one name, such as a Caffe blob that layers overwrite, all but the last are
// NAME@NODE.
void RecordSources(Graph& graph);

// Gives the input of a Transpose the source of its result, with the axes that undo it. Call it from
// the last node to the first.
void TraceSourceThroughTranspose(const Node& node);

// Gives the bytes that a DequantizeLinear reads the source of its result, which lowering will drop,
// and adds how to read them to `levels`.
void TraceSourceToBytes(const Node& dequantize, SourceLevels& levels);

// Records that `heir` does the work of `gone`, and of the nodes that this had taken over.
void InheritNames(Node& heir, const Node& gone, const PassOptions& options);

// For a pass that makes a node anew under its old name.
class FusionHistory {
 public:
  void Note(const Node& before);
  ArrayRef<std::string> Of(const Node& node) const;
  bool empty() const { return fused_from_.empty(); }

 private:
  llvm::StringMap<std::vector<std::string>> fused_from_;
};

}  // namespace openatc
