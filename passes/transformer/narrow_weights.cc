// Stores a product's weights, or their scales, as half floats where that changes none of them.
#include "opp/fused_activation.h"
#include "opp/matmul/grouped_linear.h"
#include "opp/matmul/linear.h"
#include "passes/narrow_floats.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// Smaller weights stay in a cache anyway.
constexpr int64_t kMinWeights = 1 << 14;
constexpr int64_t kMinScales = kMinWeights / 32;

// Rebuilds each node like `root` that reads the same constant at `input`, so that it stays shared.
Match Narrow(Node& root, int input, int64_t min_elements, Rewriter& rw,
             FunctionRef<Value*(const Node&, Value* halves)> rebuild) {
  const Value* floats = root.input(input);
  if (floats == nullptr || floats->constant() == nullptr) return rw.Skip("there is no constant");
  Result<Tensor> narrowed = NarrowIfExact(*floats->constant(), min_elements);
  if (!narrowed.ok()) return rw.Replace(root, rw.Fail(narrowed.status()));
  if (narrowed->dtype() == DType::kF32) return rw.Skip("the values are few, or need their bits");
  Value* halves = rw.Constant(*std::move(narrowed));
  std::vector<Node*> readers;
  for (const Use& use : floats->uses()) {
    if (use.node->Is(root.op()) && use.index == input) readers.push_back(use.node);
  }
  for (Node* reader : readers) {
    rw.SetPlace(reader->name, reader->origin, reader);
    (void)rw.Replace(*reader, rebuild(*reader, halves));
  }
  return Match::kRewritten;
}

Match NarrowWeights(Node& root, Rewriter& rw) {
  if (root.attrs.String("layout") != kPanelsLayout) return rw.Skip("it has no float32 panels");
  return Narrow(root, kLinearWeights, kMinWeights, rw, [&](const Node& linear, Value* halves) {
    Attributes attrs{{"columns", linear.attrs.Int("columns")}};
    SetFusedActivation(attrs, *FusedActivationOf(linear.attrs));
    std::vector<Value*> inputs = linear.inputs().vec();
    inputs[kLinearWeights] = halves;
    return rw.Op("HalfLinear", inputs, std::move(attrs));
  });
}

Match NarrowScales(Node& root, Rewriter& rw) {
  return Narrow(root, kBlockScales, kMinScales, rw, [&](const Node& linear, Value* halves) {
    std::vector<Value*> inputs = linear.inputs().vec();
    inputs.resize(kBlockHalfScales + 1);
    inputs[kBlockScales] = nullptr;
    inputs[kBlockHalfScales] = halves;
    return rw.Op("BlockLinear", inputs, linear.attrs);
  });
}

template <int kInput, int64_t kMinElements>
Match NarrowGroups(Node& root, Rewriter& rw) {
  if (root.input(kInput) == nullptr || root.input(kInput)->dtype() != DType::kF32) {
    return rw.Skip("the input is not float32");
  }
  return Narrow(root, kInput, kMinElements, rw, [&](const Node& linear, Value* halves) {
    std::vector<Value*> inputs = linear.inputs().vec();
    inputs[kInput] = halves;
    return rw.Op(linear.op(), inputs, linear.attrs);
  });
}

const PassRegistration kPass(
    "narrow-weights",
    Patterns({{"Linear", NarrowWeights},
              {"BlockLinear", NarrowScales},
              {"GroupedLinear", NarrowGroups<GroupedLinearInput::kWeights, kMinWeights>},
              {"GroupedLinear", NarrowGroups<GroupedLinearInput::kScales, kMinScales>}}));

}  // namespace
}  // namespace openatc
