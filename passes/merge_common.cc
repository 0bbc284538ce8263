// Keeps one of each set of equal constants, and of pure nodes that compute the same thing.
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "passes/provenance.h"
#include "passes/survey.h"
#include "register/lookup/registry.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

// Larger constants are weights: they are rarely equal, and the file stores equal ones once anyway.
constexpr size_t kMaxMergedBytes = 4096;

template <typename T>
size_t HashEach(ArrayRef<T> items) {
  size_t hash = 0;
  for (const T& item : items) hash = llvm::hash_combine(hash, std::hash<T>()(item));
  return hash;
}

size_t Hash(const Tensor& tensor) {
  const size_t bytes = std::min(tensor.bytes(), kMaxMergedBytes);
  if (tensor.dtype() == DType::kString) {
    return HashEach(tensor.values<std::string_view>().take_front(bytes / sizeof(std::string_view)));
  }
  return llvm::hash_combine(tensor.dtype(), tensor.dims(),
                            ArrayRef<char>(tensor.raw<char>(), bytes));
}

size_t Hash(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kInt:
      return value.Int();
    case AttrKind::kFloat:
      return std::hash<float>()(value.Float());
    case AttrKind::kString:
      return std::hash<std::string>()(value.String());
    case AttrKind::kListInt:
      return llvm::hash_value(value.Ints());
    case AttrKind::kListFloat:
      return HashEach(value.Floats());
    case AttrKind::kListString:
      return HashEach(value.Strings());
    case AttrKind::kTensor:
      return Hash(value.AsTensor());
    default:
      return 0;
  }
}

size_t Hash(const Node& node) {
  size_t hash = llvm::hash_combine(node.op(), node.inputs());
  for (const Attributes::Entry& entry : node.attrs)
    hash = llvm::hash_combine(hash, Hash(entry.second));
  return hash;
}

bool ComputeTheSame(const Node& a, const Node& b) {
  return a.set() == b.set() && a.op() == b.op() && a.inputs() == b.inputs() &&
         a.num_outputs() == b.num_outputs() && a.attrs.SameAs(b.attrs);
}

// The first item that was seen with this hash and `matches`; otherwise `item`, which is recorded.
template <typename T, typename Matches>
T* FirstEqual(std::unordered_multimap<size_t, T*>& seen, size_t hash, T* item, Matches matches) {
  for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
    if (matches(*entry->second)) return entry->second;
  }
  return seen.emplace(hash, item)->second;
}

Result<bool> MergeCommon(Graph& graph, const GraphSurvey& survey, const PassOptions& options) {
  bool has_merged = false;
  std::unordered_multimap<size_t, Value*> constants(graph.constants().size());
  for (Value* value : graph.constants()) {
    const Tensor* tensor = value->constant();
    if (tensor == nullptr || tensor->bytes() > kMaxMergedBytes) continue;
    Value* first = FirstEqual(constants, Hash(*tensor), value, [&](const Value& other) {
      return other.constant()->SameAs(*tensor);
    });
    has_merged |= first != value;
    graph.ReplaceAllUses(value, first);
  }
  std::unordered_multimap<size_t, Node*> nodes(survey.nodes().size());
  for (Node& node : llvm::make_early_inc_range(graph.nodes())) {
    const OpDef* def = node.def;
    if (!IsFoldable(*def, node)) continue;
    Node* first = FirstEqual(nodes, Hash(node), &node,
                             [&](const Node& other) { return ComputeTheSame(node, other); });
    if (first == &node) continue;
    has_merged = true;
    InheritNames(*first, node, options);
    for (int i = 0; i < node.num_outputs(); ++i)
      graph.ReplaceAllUses(node.output(i), first->output(i));
    // A node that checks something is never dead, but the first now does that for both.
    if (!IsDead(node)) graph.Erase(&node);
  }
  return has_merged;
}

const PassRegistration kPass("merge-common", MergeCommon);

}  // namespace
}  // namespace openatc
