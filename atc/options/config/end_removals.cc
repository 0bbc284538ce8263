#include "atc/options/config/end_removals.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <vector>

namespace openatc {
namespace {

std::vector<const Node*> EndsOf(const Graph& graph) {
  std::vector<const Node*> ends;
  for (const Value* input : graph.inputs()) {
    for (const Use& use : input->uses()) ends.push_back(use.node);
  }
  for (const Value* output : graph.outputs()) {
    if (output->producer() != nullptr) ends.push_back(output->producer());
  }
  return ends;
}

// Horizon's "Quantize" is ONNX's QuantizeLinear.
bool HadType(const Node& node, llvm::StringRef wanted) {
  const llvm::StringRef type = llvm::StringRef(node.origin).split(',').first;
  return type == wanted || (wanted.endswith("uantize") && type == wanted.str() + "Linear");
}

}  // namespace

Status CheckEndRemovals(ArrayRef<CompileOptions::EndRemoval> removals, const Graph& graph) {
  if (removals.empty()) return OkStatus();
  for (const Node* node : EndsOf(graph)) {
    for (const auto& [word, is_type, place] : removals) {
      if (is_type ? !HadType(*node, word) : node->name != word) continue;
      return Unsupported("{} is at an end of the model, and removing it is not available",
                         node->Describe())
          .At(place)
          .Fix("take it out of this key, or end the model earlier with out_nodes");
    }
  }
  return OkStatus();
}

}  // namespace openatc
