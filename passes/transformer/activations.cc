// Recognises gated activations that exporters decompose. They order the factors in many ways, so
// the parts are read as polynomials and compared by their coefficients.
#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cmath>
#include <numbers>

#include "passes/activation_match.h"
#include "passes/exact_sums.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// No spelling is nested deeper, and the limit keeps the pass linear.
constexpr int kMaxDepth = 6;

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> CubicIn(const Value* x, const Value* value, int depth = kMaxDepth) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = ScalarBeside(value, x)) return Cubic{*number};
  const Node* node = value->producer();
  if (node == nullptr || node->num_inputs() != 2 || node->input(0) == nullptr || depth == 0) {
    return std::nullopt;
  }
  std::optional<Cubic> a = CubicIn(x, node->input(0), depth - 1);
  const std::optional<Cubic> b = a ? CubicIn(x, node->input(1), depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->Is("Mul")) return Times(*a, *b);
  if (node->Is("Div") && *b == Cubic{(*b)[0]}) return Times(*a, {1 / (*b)[0]});
  if (node->Is("Pow") && *b == Cubic{3} && *a == Cubic{0, 1}) return Cubic{0, 0, 0, 1};
  if (!node->Is("Add")) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// Exporters write irrational constants to six or more digits. Halves and ones they write exactly.
constexpr double kSixDigits = 3e-6;

bool IsNear(const std::optional<Cubic>& actual, const Cubic& wanted) {
  for (size_t i = 0; actual && i < wanted.size(); ++i) {
    if (!(std::fabs((*actual)[i] - wanted[i]) <= kSixDigits * wanted[i])) return false;
  }
  return actual.has_value();
}

// A product, opened as far as nothing else reads its parts.
struct Factors {
  void Gather(const Node& product, int depth = 3) {
    const std::optional<Scaled> scaled = ScalingBy(&product);
    if (scaled) coefficient *= scaled->factor;
    for (Value* input : product.inputs()) {
      if (scaled && input != scaled->value) continue;
      const Node* inner = input->HasOneUse() && depth > 0 ? input->producer() : nullptr;
      if (inner != nullptr && (inner->Is("Mul") || ScalingBy(inner))) {
        Gather(*inner, depth - 1);
      } else {
        values.push_back(input);
      }
    }
  }

  double coefficient = 1;
  SmallVector<Value*, 4> values;
};

bool HasTrainedWeights(const Node& layer) {
  const Tensor* weights = layer.input(1)->constant();
  if (weights == nullptr || weights->dtype() != DType::kF32 || weights->rank() < 2 ||
      weights->size() == 0) {
    return false;
  }
  const auto* data = weights->data<float>();
  const int64_t rows = weights->dim(0);
  const int64_t run = weights->size() / rows;
  if (layer.Is("Conv") || (layer.Is("Gemm") && layer.attrs.Bool("transB"))) {
    return !HasCoarseColumn({data, run, rows, 1, run});
  }
  // An output of the others takes at least one column.
  return !HasCoarseColumn({data, rows, run, run, 1});
}

// Whether `x` is the result of a trained layer, perhaps with a bias or a residual. No sum there is
// exact. Elsewhere clip(x + 3, 0, 6) / 6 may be, and would not stay so as x * (1 / 6) + 1 / 2.
bool FollowsTrainedLayer(const Value* x, int depth = 4) {
  const Node* node = x->producer();
  if (node == nullptr || depth == 0) return false;
  if (node->Is("Conv") || node->Is("ConvTranspose") || node->Is("MatMul") || node->Is("Gemm")) {
    return HasTrainedWeights(*node);
  }
  const auto follows = [=](const Value* input) { return FollowsTrainedLayer(input, depth - 1); };
  if (node->Is("Add") || node->Is("Mul")) return llvm::any_of(node->inputs(), follows);
  return (node->Is("BatchNormalization") || node->Is("Reshape")) && follows(node->input(0));
}

// The alpha and beta with which HardSigmoid(x) is `around` of the result of `clip`.
std::optional<Cubic> AsHardSigmoid(const Value* x, const Node& clip,
                                   const std::optional<Cubic>& around) {
  const std::optional<Activation> bounds = clip.Is("Clip") ? ActivationOf(clip) : std::nullopt;
  if (!bounds || !around || *around != Cubic{0, (*around)[1]} || bounds->alpha != 0 ||
      !(bounds->beta > 0) || !IsNear(Cubic{bounds->beta * (*around)[1]}, {1})) {
    return std::nullopt;
  }
  const std::optional<Cubic> inside = CubicIn(x, clip.input(0));
  if (!inside || *inside != Cubic{(*inside)[0], (*inside)[1]} || !IsModerate((*inside)[1]) ||
      !(std::fabs((*inside)[0]) <= bounds->beta) || !FollowsTrainedLayer(x)) {
    return std::nullopt;
  }
  return Cubic{(*inside)[0] / bounds->beta, (*inside)[1] / bounds->beta};
}

// The function under `gate`, past the arithmetic with constants on its result.
const Node* CurveUnder(const Value* gate) {
  const Node* node = gate->producer();
  for (int depth = 0; depth < 2 && node != nullptr && (node->Is("Add") || node->Is("Mul"));
       ++depth) {
    node = node->input(node->input(0)->constant() != nullptr ? 1 : 0)->producer();
  }
  if (node == nullptr || node->num_outputs() != 1) return nullptr;
  return node->num_inputs() == 1 || node->Is("Clip") ? node : nullptr;
}

// coefficient * x * gate as one operator, or null.
Value* AsActivation(Value* x, const Value* gate, double coefficient, Rewriter& rw) {
  const Node* curve = CurveUnder(gate);
  const std::optional<Cubic> outer =
      curve != nullptr ? CubicIn(curve->output(), gate) : std::nullopt;
  if (!outer) return nullptr;
  const std::optional<Cubic> around = Times(*outer, {coefficient});
  if (IsNear(AsHardSigmoid(x, *curve, around), {0.5, 1.0 / 6})) return rw.Op("HardSwish", {x});
  const std::optional<Cubic> inside = CubicIn(x, curve->input(0));
  const double root = std::sqrt(2 / std::numbers::pi);
  if (around == Cubic{0.5, 0.5}) {
    if (curve->Is("Erf") && IsNear(inside, {0, 1 / std::numbers::sqrt2})) return rw.Op("Gelu", {x});
    if (curve->Is("Tanh") && IsNear(inside, {0, root, 0, root * 0.044715})) {
      return rw.Op("Gelu", {x}, {{"approximate", "tanh"}});
    }
  }
  if (around != Cubic{0, 1} || !inside || *inside != Cubic{0, (*inside)[1]}) return nullptr;
  const double slope = (*inside)[1];
  if (curve->Is("Sigmoid") && IsModerate(slope)) return rw.Op("Swish", {x}, {{"alpha", slope}});
  if (curve->Is("HardSigmoid") && curve->attrs.Float("beta") == 0.5F &&
      IsNear(Cubic{slope * curve->attrs.Float("alpha")}, {1.0 / 6})) {
    return rw.Op("HardSwish", {x});
  }
  return nullptr;
}

Match RecognizeGated(Node& root, Rewriter& rw) {
  if (root.output()->dtype() != DType::kF32) return rw.Skip("it is not float32");
  Factors factors;
  if (root.Is("Mul") || ScalingBy(&root)) factors.Gather(root);
  if (factors.values.size() != 2) return rw.Skip("it is not a product of two values");
  for (const int side : {0, 1}) {
    Value* y =
        AsActivation(factors.values[side], factors.values[1 - side], factors.coefficient, rw);
    if (y != nullptr) return rw.Replace(root, y);
  }
  return rw.Skip("the formula is not that of an activation");
}

// Clip(x + 3, 0, 6) / 6
Match RecognizeHardSigmoid(Node& root, Rewriter& rw) {
  const std::optional<Scaled> scaled = ScalingBy(&root);
  const Node* clip = scaled ? SoleProducer(scaled->value, "Clip") : nullptr;
  if (clip == nullptr) return rw.Skip("it scales no Clip that only it reads");
  Value* x = clip->input(0);
  if (const Node* add = x->ProducerIf("Add")) {
    Value* shifted = add->input(add->input(0)->constant() != nullptr ? 1 : 0);
    if (ScalarBeside(OtherInput(*add, shifted), shifted)) x = shifted;
  }
  const std::optional<Cubic> line = AsHardSigmoid(x, *clip, Cubic{0, scaled->factor});
  if (!line) return rw.Skip("it is no hard sigmoid of a trained layer");
  return rw.Replace(root, rw.Op("HardSigmoid", {x}, {{"alpha", (*line)[1]}, {"beta", (*line)[0]}}));
}

// 1 / (1 + exp(-x)), and x over the same.
Match RecognizeLogistic(Node& root, Rewriter& rw) {
  const Value* divisor = root.inputs().back();
  const Node* exp = root.output()->dtype() == DType::kF32 ? CurveUnder(divisor) : nullptr;
  const Node* neg = exp != nullptr && exp->Is("Exp") ? exp->input(0)->ProducerIf("Neg") : nullptr;
  if (neg == nullptr || CubicIn(exp->output(), divisor) != Cubic{1, 1}) {
    return rw.Skip("the divisor is not 1 + exp(-x)");
  }
  Value* x = neg->input(0);
  if (root.Is("Reciprocal") || ScalarBeside(root.input(0), x) == 1) {
    return rw.Replace(root, rw.Op("Sigmoid", {x}));
  }
  if (root.input(0) != x) return rw.Skip("the dividend is neither 1 nor x");
  return rw.Replace(root, rw.Op("Swish", {x}));
}

const PassRegistration kPass("recognize-activations", Patterns({
                                                          {"Mul", RecognizeGated},
                                                          {"Div", RecognizeGated},
                                                          {"Mul", RecognizeHardSigmoid},
                                                          {"Div", RecognizeHardSigmoid},
                                                          {"Div", RecognizeLogistic},
                                                          {"Reciprocal", RecognizeLogistic},
                                                      }));

}  // namespace
}  // namespace openatc
