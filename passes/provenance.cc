#include "passes/provenance.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <utility>

#include "passes/quantize/byte_tensors.h"

namespace openatc {
namespace {

// Far more than any fusion has. Without a limit, a long chain that collapses takes quadratic time.
constexpr size_t kMaxFusedNames = 256;

}  // namespace

void RecordSources(Graph& graph) {
  llvm::StringSet<> taken;
  for (Node& node : llvm::reverse(graph.nodes())) {
    for (const Subgraph& subgraph : node.subgraphs) RecordSources(*subgraph.graph);
    for (Value* output : node.outputs()) {
      if (output->name.empty() || !output->source.name.empty()) continue;
      const bool is_last = taken.insert(output->name).second;
      output->source = {is_last ? output->name : output->name + "@" + node.name, node.name};
    }
  }
}

void TraceSourceThroughTranspose(const Node& node) {
  if (!node.Is("Transpose") || !node.attrs.Has("perm")) return;
  const SourceTensor& known = node.output()->source;
  Value* input = node.input(0);
  if (known.name.empty() || !input->source.name.empty() || input->producer() == nullptr) return;
  const int rank = input->shape().rank();
  const Result<Dims> perm = NormalizeAxes(node.attrs.Ints("perm"), rank);
  if (!perm.ok() || std::ssize(*perm) != rank) return;
  std::vector<int> axes(rank);
  for (int i = 0; i < rank; ++i) axes[(*perm)[i]] = known.axes.empty() ? i : known.axes[i];
  if (llvm::is_sorted(axes)) axes.clear();
  input->source = {known.name, known.node, std::move(axes)};
}

void TraceSourceToBytes(const Node& dequantize, SourceLevels& levels) {
  const std::optional<Dequantized> real = Dequantized::Of(dequantize.output());
  const SourceTensor& known = dequantize.output()->source;
  if (!real || known.name.empty() || real->bytes->producer() == nullptr) return;
  if (levels.contains(real->bytes->source.name)) return;
  const ByteLevels ours = {real->levels.scale, real->levels.zero_point};
  if (levels.try_emplace(known.name, ours).first->second == ours) real->bytes->source = known;
}

void InheritNames(Node& heir, const Node& gone, const PassOptions& options) {
  std::vector<std::string>& names = heir.fused_from;
  const auto add = [&](const std::string& name) {
    if (name.empty() || name == heir.name) return;
    if (names.size() >= kMaxFusedNames && !options.pinned.contains(name)) return;
    const auto place = std::lower_bound(names.begin(), names.end(), name);
    if (place == names.end() || *place != name) names.insert(place, name);
  };
  add(gone.name);
  for (const std::string& name : gone.fused_from) add(name);
}

void FusionHistory::Note(const Node& before) {
  if (before.fused_from.empty() || before.name.empty()) return;
  fused_from_[before.name] = before.fused_from;
}

ArrayRef<std::string> FusionHistory::Of(const Node& node) const {
  const auto found = fused_from_.find(node.name);
  if (found == fused_from_.end()) return {};
  return found->second;
}

}  // namespace openatc
