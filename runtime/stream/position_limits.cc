#include "runtime/stream/position_limits.h"

#include <llvm/ADT/STLExtras.h>

#include <memory>
#include <set>
#include <utility>

#include "register/definition/op_def.h"
#include "register/nodes/builder.h"

namespace openatc {
namespace {

class RequirePositionsKernel final : public Kernel {
 public:
  Status Run(RunContext& c) override {
    const int64_t limit = c.attrs().Int("limit");
    for (int64_t i = 0; i < c.input(0).size(); ++i) {
      const int64_t position = c.input(0).IntAt(i) - c.attrs().Int("are_ends");
      if (position < limit) continue;
      return Invalid("position {} is past the model's longest, which is {}", position, limit - 1)
          .Fix("give fewer tokens, or truncate or reset the stream");
    }
    return OkStatus();
  }

  bool Unprepare() override { return true; }
};

const OpDef& RequirePositions() {
  static const OpDef& def = *new OpDef{
      .name = "RequirePositions",
      .inputs = {{"positions", Arity::kRequired, "Tind"}},
      .attrs = {{"limit", AttrKind::kInt, true}, {"are_ends", AttrKind::kInt, true}},
      .symbols = {{"Tind", kIndexTypes}},
      .kernels = {{.make_kernel = [] { return std::make_unique<RequirePositionsKernel>(); }}}};
  return def;
}

bool IsTable(const Value* value) {
  return value != nullptr && value->constant() != nullptr && value->shape().rank() == 2 &&
         kFloatTypes.Has(value->dtype());
}

bool IsOnly(const Value* value, int64_t number) {
  const Tensor* constant = value->constant();
  return constant != nullptr && constant->size() == 1 && constant->IntAt(0) == number;
}

// The table's rows that the node reads, and its height. Nothing if it reads no table.
std::optional<std::pair<Value*, int64_t>> LookUpOf(const Node& node) {
  const bool is_rotation = node.Is("RotaryEmbedding") || node.Is("HalfRotaryEmbedding");
  if (is_rotation && IsTable(node.input(1)) && node.input(3) != nullptr) {
    return {{node.input(3), node.input(1)->constant()->dim(0)}};
  }
  if (!IsTable(node.input(0))) return std::nullopt;
  const int64_t height = node.input(0)->constant()->dim(0);
  if (node.Is("Gather") && node.attrs.Int("axis") == 0) return {{node.input(1), height}};
  const bool is_range = node.Is("Slice") && node.input(2)->shape() == Shape{1} &&
                        (node.input(3) == nullptr || IsOnly(node.input(3), 0)) &&
                        (node.input(4) == nullptr || IsOnly(node.input(4), 1));
  if (is_range) return {{node.input(2), height}};
  return std::nullopt;
}

}  // namespace

Status CheckPositionLimits(GraphVariant& variant, std::optional<int> mask) {
  Graph& graph = *variant.graph;
  // Positions follow from sizes, the mask and position_ids, and never from the tokens themselves.
  llvm::DenseSet<const Value*> from_tokens;
  for (int i = 0; i < std::ssize(variant.model->inputs()); ++i) {
    const Value* input = graph.inputs()[i];
    if (i != mask && input->name.find("position") == std::string::npos) from_tokens.insert(input);
  }
  Builder b(graph);
  std::set<std::pair<Value*, int64_t>> checked;
  for (Node& node : graph.nodes()) {
    const auto is_from_tokens = [&](const Value* x) { return x && from_tokens.contains(x); };
    if (!node.Is("Shape") && llvm::any_of(node.inputs(), is_from_tokens)) {
      from_tokens.insert(node.outputs().begin(), node.outputs().end());
    }
    const auto look_up = node.device.empty() ? LookUpOf(node) : std::nullopt;
    if (!look_up) continue;
    const auto [positions, height] = *look_up;
    if (positions->constant() != nullptr || is_from_tokens(positions)) continue;
    if (!kIndexTypes.Has(positions->dtype()) || !checked.insert(*look_up).second) continue;
    b.SetPlace(node.name, node.origin, &node);
    b.Apply(RequirePositions(), {positions}, 0,
            {{"limit", height}, {"are_ends", node.Is("Slice")}});
    RETURN_IF_ERROR(b.status());
    variant.effects.insert(&*std::prev(node.getIterator()));
  }
  return OkStatus();
}

}  // namespace openatc
