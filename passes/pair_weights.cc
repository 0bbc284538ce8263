// Readies the weights of wide products for the paired inner product. See paired_weights.h.
#include "graph/ir/compile_budget.h"
#include "kernels/conv/conv_cost.h"
#include "kernels/conv/conv_direct.h"
#include "opp/elementwise/convert.h"
#include "opp/matmul/linear.h"
#include "passes/conv/conv_draft.h"
#include "passes/exact_sums.h"

namespace openatc {
namespace {

bool HasCoarsePanel(const PairedShape& shape, const float* panels) {
  for (int64_t column = 0; column < shape.n; column += kPanelColumns) {
    if (HasCoarseColumn({panels + (column * shape.k), shape.k, kPanelColumns, kPanelColumns})) {
      return true;
    }
  }
  return false;
}

bool Repays(const PairedShape& shape) {
  return PairingPays(shape) && CompileBudget::HasRoomToSpare(shape.size() * sizeof(float));
}

bool Suits(const PairedShape& shape, const float* panels) {
  return !HasCoarsePanel(shape, panels) && SuitsPairing(shape, panels);
}

// Null if the weights stay as they are. Otherwise the old ones are freed once nothing reads them.
Result<Value*> Paired(Graph& graph, const Value* weights, const PairedShape& shape) {
  const Tensor* panels = weights->constant();
  if (panels == nullptr || !Repays(shape) || !Suits(shape, panels->data<float>())) return nullptr;
  ASSIGN_OR_RETURN(Tensor paired, Tensor::Allocate(DType::kF32, {shape.size()}));
  PairPanels(shape, panels->data<float>(), paired.data<float>());
  return graph.AddConstant(std::move(paired), weights->name);
}

// All readers of the weights change together, so that they stay shared.
Result<bool> PairLinear(Graph& graph, const Node& node) {
  const auto reads_panels = [&](const Use& use) {
    return use.node->Is("Linear") && use.index == kLinearWeights &&
           use.node->attrs.String("layout") == kPanelsLayout &&
           use.node->attrs.Int("columns") == node.attrs.Int("columns");
  };
  Value* weights = node.input(kLinearWeights);
  if (weights->constant() == nullptr || weights->uses().front().node != &node ||
      !llvm::all_of(weights->uses(), reads_panels)) {
    return false;
  }
  const int64_t depth = weights->constant()->dim(1);
  ASSIGN_OR_RETURN(Value * paired,
                   Paired(graph, weights, {depth, node.attrs.Int("columns"), depth}));
  if (paired == nullptr) return false;
  for (const Use& use : weights->uses().vec()) {
    use.node->SetInput(kLinearWeights, paired);
    use.node->attrs.Set("layout", kPairedPanelsLayout);
    use.node->attrs.Set("depth", depth);
  }
  Graph::ReleaseIfUnused(weights);
  return true;
}

// The halves stay as they are, and are scaled when they are widened.
Result<bool> PairHalfLinear(Graph& graph, Node& node) {
  const Tensor* halves = node.input(kLinearWeights)->constant();
  if (halves == nullptr || node.input(kHalfPairingTail) != nullptr) return false;
  const PairedShape shape{halves->dim(1), node.attrs.Int("columns"), halves->dim(1)};
  const Dim sums = node.output()->shape().NumElements();
  if (!Repays(shape) || (sums.is_constant() && sums.value() < kMinPairedRows * shape.n))
    return false;
  ASSIGN_OR_RETURN(Tensor widened, Tensor::Allocate(DType::kF32, {shape.size()}));
  float* const panels = widened.data<float>();
  ConvertElements(halves->dtype(), halves->raw(), DType::kF32, widened.raw(), halves->size());
  if (!Suits(shape, panels)) return false;
  PairPanels(shape, panels, panels);
  ASSIGN_OR_RETURN(Tensor tail, Tensor::Allocate(DType::kF32, {shape.tail_size()}));
  std::copy_n(panels + halves->size(), tail.size(), tail.data<float>());
  Value* pairing = graph.AddConstant(std::move(tail), node.input(kLinearWeights)->name);
  for (const Use& use : node.input(kLinearWeights)->uses().vec()) {
    if (use.node->Is("HalfLinear") && use.node->attrs.Int("columns") == shape.n)
      use.node->SetInput(kHalfPairingTail, pairing);
  }
  return true;
}

Result<bool> PairConv(Graph& graph, Node& node, const PassOptions& options) {
  std::optional<ConvDraft> conv = ConvDraft::Of(&node);
  bool has_changed = false;
  for (int stage = 0; conv && stage < conv->chain.stages(); ++stage) {
    const std::optional<ConvShape> shape = conv->TypicalShape(stage, options);
    Value* weights = node.input(StageWeightsInput(stage));
    if (conv->algorithm(stage) != ConvAlgorithm::kDirect || !shape || !weights->HasOneUse() ||
        !ConvSupports(ConvAlgorithm::kDirectPaired, *shape) ||
        NominalConvCycles(ConvAlgorithm::kDirectPaired, *shape) >
            NominalConvCycles(ConvAlgorithm::kDirect, *shape)) {
      continue;
    }
    ASSIGN_OR_RETURN(Value * paired, Paired(graph, weights, PairedShapeOf(*shape)));
    if (paired == nullptr) continue;
    node.SetInput(StageWeightsInput(stage), paired);
    Graph::ReleaseIfUnused(weights);
    conv->algorithm(stage) = ConvAlgorithm::kDirectPaired;
    conv->chain.Write(node.attrs);
    has_changed = true;
  }
  return has_changed;
}

Result<bool> PairWeights(Graph& graph, const GraphSurvey& /*survey*/, const PassOptions& options) {
  if (options.strict_math) return false;
  const auto pair = [&](Node& node) -> Result<bool> {
    if (node.Is("Linear")) return PairLinear(graph, node);
    if (node.Is("HalfLinear")) return PairHalfLinear(graph, node);
    return node.Is("PackedConv") ? PairConv(graph, node, options) : false;
  };
  bool has_changed = false;
  for (Node& node : graph.nodes()) {
    ASSIGN_OR_RETURN(const bool is_paired, pair(node));
    has_changed |= is_paired;
  }
  return has_changed;
}

const PassRegistration kPass("pair-weights", PairWeights);

}  // namespace
}  // namespace openatc
