// Turns products with constant weights into Linear, gives it the work around it, and packs it.
#include "opp/matmul/linear.h"

#include <bit>
#include <map>
#include <tuple>

#include "graph/ir/compile_budget.h"
#include "opp/fused_activation.h"
#include "passes/activation_match.h"
#include "passes/exact_sums.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

constexpr std::string_view kNotWeights = "the right side is not a constant float32 matrix";

// Reading through a Transpose spares a copy of the weights.
Value* MakeLinear(Value* x, Value* weights, bool transposed, Rewriter& rw) {
  for (int i = 0; i < kMaxLookBack && SwapsLastAxes(weights->producer()); ++i) {
    weights = weights->producer()->input(0);
    transposed = !transposed;
  }
  const Node* dequantize = weights->ProducerIf("DequantizeLinear");
  const Tensor* matrix = (dequantize != nullptr ? dequantize->input(0) : weights)->constant();
  // A single column would fill a sixteenth of a panel.
  if (matrix == nullptr || weights->dtype() != DType::kF32 || matrix->rank() != 2 ||
      matrix->dim(transposed ? 0 : 1) < 2) {
    return nullptr;
  }
  return rw.Op("Linear", {x, weights}, {{"layout", transposed ? kColumnsLayout : kRowsLayout}});
}

Match FromMatMul(Node& matmul, Rewriter& rw) {
  Value* y = MakeLinear(matmul.input(0), matmul.input(1), false, rw);
  return y != nullptr ? rw.Replace(matmul, y) : rw.Skip(kNotWeights);
}

Match FromGemm(Node& gemm, Rewriter& rw) {
  if (gemm.attrs.Bool("transA")) return rw.Skip("the left side is transposed");
  Value* y = MakeLinear(gemm.input(0), gemm.input(1), gemm.attrs.Bool("transB"), rw);
  if (y == nullptr) return rw.Skip(kNotWeights);
  const float alpha = gemm.attrs.Float("alpha");
  if (alpha != 1) y = rw.Op("Mul", {y, rw.Scalar(DType::kF32, alpha)});
  const float beta = gemm.attrs.Float("beta");
  if (Value* addend = gemm.input(2); addend != nullptr && beta != 0) {
    if (beta != 1) addend = rw.Op("Mul", {addend, rw.Scalar(DType::kF32, beta)});
    y = rw.Op("Add", {y, addend});
  }
  return rw.Replace(gemm, y);
}

Match AbsorbTranspose(Node& matmul, Rewriter& rw) {
  const Node* transpose = matmul.input(1)->producer();
  if (!SwapsLastAxes(transpose)) return rw.Skip("the right side is not transposed");
  return rw.Replace(matmul, rw.Op("MatMulTransposed", {matmul.input(0), transpose->input(0)}));
}

const PassRegistration kMake("make-linear", Patterns({{"MatMul", FromMatMul},
                                                      {"Gemm", FromGemm},
                                                      {"MatMul", AbsorbTranspose}}));

bool MayBeExact(const Node& linear) {
  const Value* weights = linear.input(kLinearWeights);
  if (weights->constant() != nullptr) {
    return HasCoarseColumn(WeightMatrix(*weights->constant(), linear.attrs));
  }
  const Node* dequantize = weights->ProducerIf("DequantizeLinear");
  const Tensor* scales = dequantize != nullptr ? dequantize->input(1)->constant() : nullptr;
  return scales == nullptr || AreCoarseScales(*scales);
}

// A reciprocal is rounded, so even an input that picks one trained weight would miss its quotient.
bool KeepsExactResults(const Node& scaling, double factor, const Node& linear) {
  return IsPowerOfTwo(factor) || (scaling.Is("Mul") && !MayBeExact(linear));
}

// A copy of a Linear to edit, with the Reshape that may follow it.
struct Draft {
  // `value` is the result, and has no other reader.
  static std::optional<Draft> Of(const Value* value) {
    const Node* reshape = SoleProducer(value, "Reshape");
    const Node* linear = SoleProducer(reshape != nullptr ? reshape->input(0) : value, "Linear");
    if (linear == nullptr || HasFusedActivation(linear->attrs) || !IsEditable(*linear)) {
      return std::nullopt;
    }
    return Draft{linear, reshape, linear->input(kLinearBias), linear->input(kLinearResidual),
                 linear->attrs};
  }

  static bool IsEditable(const Node& linear) {
    const Value* bias = linear.input(kLinearBias);
    return !IsPacked(linear.attrs) && (bias == nullptr || bias->constant() != nullptr);
  }

  Dim columns() const { return linear->output()->shape()[-1]; }

  // bias = bias * factor + addend, where the addend may be null or a single number.
  void ChangeBias(double factor, const Tensor* addend, Rewriter& rw) {
    std::vector<float> values(columns().value());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double old = bias != nullptr ? bias->constant()->DoubleAt(i) * factor : 0;
      values[i] =
          static_cast<float>(addend != nullptr ? old + addend->DoubleAt(i % addend->size()) : old);
    }
    bias = rw.Constant(Tensor::Of<float>({std::ssize(values)}, values));
  }

  Match Replace(Node& root, Rewriter& rw) const {
    rw.SetPlace(linear->name, linear->origin, &root);
    Value* y =
        rw.Op("Linear",
              {linear->input(kLinearInput), linear->input(kLinearWeights), bias, residual}, attrs);
    if (reshape != nullptr) y = rw.Op("Reshape", {y, reshape->input(1)}, reshape->attrs);
    return rw.Replace(root, y);
  }

  const Node* linear;
  const Node* reshape;
  Value* bias;
  Value* residual;
  Attributes attrs;
};

// Empty if the addend may join the bias.
std::string_view WhyNoBias(const Draft& draft, const Tensor& addend) {
  // The float kernel starts from the bias. The integer one ends with it, as the model does.
  const bool keeps_order = draft.linear->input(kLinearWeights)->constant() == nullptr &&
                           draft.bias == nullptr && draft.residual == nullptr;
  if (!keeps_order && MayBeExact(*draft.linear)) return kExactSums;
  for (int64_t i = 0; draft.bias != nullptr && i < draft.columns().value(); ++i) {
    const double bias = draft.bias->constant()->DoubleAt(i);
    if (UndoesOffset(bias, bias + addend.DoubleAt(i % addend.size()))) return kUndoesOffset;
  }
  return {};
}

constexpr std::string_view kNotOpen = "it follows no Linear that is unshared and unfinished";

Match AbsorbAddend(Node& add, Rewriter& rw) {
  std::string_view refusal = kNotOpen;
  for (Value* product : add.inputs()) {
    std::optional<Draft> draft = Draft::Of(product);
    if (!draft) continue;
    Value* addend = OtherInput(add, product);
    if (IsConstantAlongRows(addend, product) && product->shape()[-1] == draft->columns()) {
      refusal = WhyNoBias(*draft, *addend->constant());
      if (!refusal.empty()) continue;
      draft->ChangeBias(1, addend->constant(), rw);
    } else if (draft->residual == nullptr && addend->shape() == product->shape()) {
      draft->residual = addend;
    } else {
      refusal = "the addend is neither a bias nor a first residual";
      continue;
    }
    return draft->Replace(add, rw);
  }
  return rw.Skip(refusal);
}

Match AbsorbScaleAfter(Node& root, Rewriter& rw) {
  const std::optional<Scaled> scaled = ScalingBy(&root);
  if (!scaled) return rw.Skip("the factor is not a moderate scalar");
  std::optional<Draft> draft = Draft::Of(scaled->value);
  if (!draft || !draft->columns().is_constant()) return rw.Skip(kNotOpen);
  if (draft->residual != nullptr) return rw.Skip("the residual would need scaling too");
  if (!KeepsExactResults(root, scaled->factor, *draft->linear)) return rw.Skip(kExactSums);
  draft->attrs.Set("scale", draft->attrs.Float("scale") * scaled->factor);
  if (draft->bias != nullptr) draft->ChangeBias(scaled->factor, nullptr, rw);
  return draft->Replace(root, rw);
}

Match AbsorbScaleBefore(Node& linear, Rewriter& rw) {
  const std::optional<Scaled> scaled = ScalingBy(linear.input(kLinearInput)->producer());
  if (!scaled || !Draft::IsEditable(linear)) return rw.Skip("there is no scale to take in");
  if (!KeepsExactResults(*linear.input(kLinearInput)->producer(), scaled->factor, linear))
    return rw.Skip(kExactSums);
  std::vector<Value*> inputs = linear.inputs().vec();
  inputs[kLinearInput] = scaled->value;
  Attributes attrs = linear.attrs;
  attrs.Set("scale", attrs.Float("scale") * scaled->factor);
  return rw.Replace(linear, rw.Op("Linear", inputs, attrs));
}

Match AbsorbActivation(Node& root, Rewriter& rw) {
  const std::optional<Activation> activation = ActivationOf(root);
  if (!activation) return rw.Skip("it is not an activation");
  std::optional<Draft> draft = Draft::Of(root.input(0));
  if (!draft) return rw.Skip(kNotOpen);
  SetFusedActivation(draft->attrs, *activation);
  return draft->Replace(root, rw);
}

const PassRegistration kFuse("fuse-linear", Patterns({
                                                {"Add", AbsorbAddend},
                                                {"Mul", AbsorbScaleAfter},
                                                {"Div", AbsorbScaleAfter},
                                                {"Linear", AbsorbScaleBefore},
                                                {"", AbsorbActivation},
                                            }));

Result<Tensor> PackMatrix(const StridedMatrix& matrix, float scale, bool is_bf16) {
  const int64_t count = CeilDiv(matrix.n, kPanelColumns).value();
  ASSIGN_OR_RETURN(Tensor panels, Tensor::Allocate(DType::kF32, {count, matrix.k, kPanelColumns}));
  PackB(matrix, panels.data<float>(), scale);
  if (!is_bf16) return panels;
  ASSIGN_OR_RETURN(Tensor words, Tensor::Allocate(DType::kF32, {count, CeilDiv(matrix.k, 2).value(),
                                                                kPanelColumns}));
  NarrowPanels(panels.data<float>(), matrix.k, matrix.n, words.data<float>());
  return words;
}

// Weights that several nodes share are packed once, and each is freed as soon as it is packed.
Result<bool> PackWeights(Graph& graph, const GraphSurvey& /*survey*/, const PassOptions& options) {
  std::map<std::tuple<const Value*, std::string, uint32_t, bool>, Value*> packed;
  for (Node& node : graph.nodes()) {
    if (!node.Is("Linear")) continue;
    Value* weights = node.input(kLinearWeights);
    if (weights->constant() == nullptr || IsPacked(node.attrs)) continue;
    const float scale = node.attrs.Float("scale");
    const bool is_bf16 = options.PrecisionOf(node) == Precision::kBf16;
    const StridedMatrix matrix = WeightMatrix(*weights->constant(), node.attrs);
    Value*& result =
        packed[{weights, node.attrs.String("layout"), std::bit_cast<uint32_t>(scale), is_bf16}];
    if (result == nullptr) {
      // The kernel takes plain weights too.
      const int64_t columns = CeilDiv(matrix.n, kPanelColumns).value() * kPanelColumns;
      if (!CompileBudget::HasRoomToSpare(columns * matrix.k * sizeof(float))) continue;
      ASSIGN_OR_RETURN(Tensor panels, PackMatrix(matrix, scale, is_bf16));
      result = graph.AddConstant(std::move(panels), weights->name);
    }
    node.SetInput(kLinearWeights, result);
    node.attrs.Set("layout", is_bf16 ? kBf16PanelsLayout : kPanelsLayout);
    node.attrs.Set("columns", matrix.n);
    if (is_bf16) node.attrs.Set("depth", matrix.k);
    node.attrs.Set("scale", 1.0);
    Graph::ReleaseIfUnused(weights);
  }
  return llvm::any_of(packed, [](const auto& entry) { return entry.second != nullptr; });
}

const PassRegistration kPack("pack-linear", PackWeights);

}  // namespace
}  // namespace openatc
