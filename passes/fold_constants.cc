// Computes at compile time what does not depend on the inputs' contents.
#include "passes/rewriter.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

// A result may outgrow its inputs by this much, so that a small model does not become a huge file.
constexpr size_t kMaxGrowthBytes = size_t{16} << 20;

Match FoldWithin(size_t max_bytes, Node& node, Rewriter& rw) {
  std::vector<Tensor> tensors = TryFold(node, max_bytes);
  if (tensors.empty()) return rw.Skip("its results are not known, or too large");
  std::vector<Value*> constants;
  constants.reserve(tensors.size());
  for (Tensor& tensor : tensors) constants.push_back(rw.Constant(std::move(tensor)));
  return rw.Replace(node, constants);
}

Match Fold(Node& node, Rewriter& rw) {
  size_t input_bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->constant() != nullptr) input_bytes += input->constant()->bytes();
  }
  // Twice the inputs, since half-float weights are widened for the tuned kernels.
  return FoldWithin(2 * input_bytes + kMaxGrowthBytes, node, rw);
}

Match FoldUnlessQuantised(Node& node, Rewriter& rw) {
  if (node.Is("DequantizeLinear")) return rw.Skip("quantised weights stay quantised");
  // No product reads weights in these forms, so they would be decoded in every run.
  if (node.Is("DequantizePacked") || node.Is("Unpack")) return FoldWithin(SIZE_MAX, node, rw);
  return Fold(node, rw);
}

const PassRegistration kPass("fold-constants", Patterns({{"", FoldUnlessQuantised}}));

// Weights that no narrow kernel has taken would be dequantised, and then packed, in every run.
Match FoldQuantisedToo(Node& node, Rewriter& rw) {
  return node.Is("DequantizeLinear") ? FoldWithin(SIZE_MAX, node, rw) : Fold(node, rw);
}

const PassRegistration kLatePass("fold-dequantized", Patterns({{"", FoldQuantisedToo}}));

}  // namespace
}  // namespace openatc
