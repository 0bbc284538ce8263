// Recognises normalisations that exporters decompose. Each step builds on the last: a division by
// the root of the mean square, then the centring before it, then the scale, bias and residual.
#include <algorithm>

#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

enum Input : uint8_t { kX, kScale, kBias };

// The base, if `value` is its power.
Value* BaseOf(const Value* value, double exponent) {
  if (const Node* pow = value->ProducerIf("Pow")) {
    return ScalarBeside(pow->input(1), pow->input(0)) == exponent ? pow->input(0) : nullptr;
  }
  const Node* node = value->producer();
  if (node == nullptr) return nullptr;
  if (exponent == 2 && node->Is("Mul") && node->input(0) == node->input(1)) return node->input(0);
  if (exponent == 0.5 && node->Is("Sqrt")) return node->input(0);
  if (exponent == -0.5 && node->Is("Reciprocal")) return BaseOf(node->input(0), 0.5);
  if (exponent == -0.5 && node->Is("Div") && ScalarBeside(node->input(0), node->input(1)) == 1) {
    return BaseOf(node->input(1), 0.5);
  }
  return nullptr;
}

// The number of axes, if `mean` is a ReduceMean over the last ones that keeps them.
std::optional<int> TrailingAxesOf(const Node* mean) {
  if (mean == nullptr || !mean->attrs.Bool("keepdims") || mean->input(1) == nullptr ||
      mean->input(1)->constant() == nullptr || !mean->input(0)->shape().has_rank()) {
    return std::nullopt;
  }
  const int rank = mean->input(0)->shape().rank();
  const Result<Dims> axes = NormalizeAxes(mean->input(1)->constant()->ToInts(), rank);
  if (!axes.ok() || axes->empty()) return std::nullopt;
  const auto count = static_cast<int>(axes->size());
  if (*std::min_element(axes->begin(), axes->end()) != rank - count) return std::nullopt;
  return count;
}

int NormalizedAxes(const Node& norm) {
  const int64_t axis = norm.attrs.Int("axis");
  return static_cast<int>(axis < 0 ? -axis : norm.input(kX)->shape().rank() - axis);
}

// x / sqrt(mean(x^2) + epsilon) -> RMSNormalization(x).
Match RecognizeRms(Node& root, Rewriter& rw) {
  if (root.output()->dtype() != DType::kF32) return rw.Skip("it is not float32");
  for (int side = 0; side < (root.Is("Mul") ? 2 : 1); ++side) {
    Value* x = root.input(side);
    const Value* radicand = BaseOf(root.input(1 - side), root.Is("Mul") ? -0.5 : 0.5);
    const Node* add = radicand != nullptr ? radicand->ProducerIf("Add") : nullptr;
    if (add == nullptr) continue;
    const Value* square = add->input(add->input(0)->constant() != nullptr ? 1 : 0);
    const Node* mean = square->ProducerIf("ReduceMean");
    const std::optional<int> axes = TrailingAxesOf(mean);
    if (!axes) return rw.Skip("the mean is not one over the last axes");
    const std::optional<double> epsilon = ScalarBeside(OtherInput(*add, square), square);
    if (!epsilon) return rw.Skip("epsilon is not a scalar");
    if (BaseOf(mean->input(0), 2) != x) return rw.Skip("the mean is not of this value's square");
    return rw.Replace(root,
                      rw.Op("RMSNormalization", {x}, {{"axis", -*axes}, {"epsilon", *epsilon}}));
  }
  return rw.Skip("there is no division by a root");
}

// RMSNormalization(x - mean(x)) -> LayerNormalization(x).
Match AbsorbCentering(Node& norm, Rewriter& rw) {
  const Node* sub = norm.input(kX)->ProducerIf("Sub");
  const Node* mean = sub != nullptr ? sub->input(1)->ProducerIf("ReduceMean") : nullptr;
  if (mean == nullptr || mean->input(0) != sub->input(0))
    return rw.Skip("the input is not centred");
  if (TrailingAxesOf(mean) != NormalizedAxes(norm))
    return rw.Skip("it is centred along other axes");
  return rw.Replace(norm,
                    rw.Op("LayerNormalization", {sub->input(0), norm.input(kScale)}, norm.attrs));
}

// norm(x) * scale + bias -> norm(x, scale, bias).
Match AbsorbParameter(Node& root, Rewriter& rw) {
  const Input slot = root.Is("Mul") ? kScale : kBias;
  const Value* normalized = root.input(root.input(0)->constant() != nullptr ? 1 : 0);
  const Node* norm = normalized->ProducerIf("LayerNormalization");
  if (norm == nullptr && slot == kScale) norm = normalized->ProducerIf("RMSNormalization");
  if (norm == nullptr || norm->num_outputs() > 1) return rw.Skip("it follows no normalisation");
  if (!normalized->HasOneUse()) return rw.Skip("the normalised value is shared");
  if (norm->input(slot) != nullptr || norm->input(kBias) != nullptr) {
    return rw.Skip("the normalisation has that step or a later one");
  }
  Value* parameter = OtherInput(root, normalized);
  const int axes = NormalizedAxes(*norm);
  const Shape& shape = normalized->shape();
  if (!IsConstantAlongRows(parameter, normalized, axes) ||
      parameter->shape().NumElements() != shape.DropFront(shape.rank() - axes).NumElements()) {
    return rw.Skip("the operand is not one constant for each column");
  }
  Value* inputs[] = {norm->input(kX), norm->input(kScale), nullptr};
  inputs[slot] = parameter;
  return rw.Replace(root, rw.Op(norm->op(), inputs, norm->attrs));
}

const PassRegistration kRecognize("recognize-norms", Patterns({
                                                         {"Div", RecognizeRms},
                                                         {"Mul", RecognizeRms},
                                                         {"RMSNormalization", AbsorbCentering},
                                                         {"Mul", AbsorbParameter},
                                                         {"Add", AbsorbParameter},
                                                     }));

// LayerNormalization(x + residual) in one sweep.
Match AbsorbResidual(Node& norm, Rewriter& rw) {
  const Node* add = SoleProducer(norm.input(kX), "Add");
  if (add == nullptr) return rw.Skip("the input is not a sum that only it reads");
  if (add->input(0)->shape() != add->input(1)->shape()) return rw.Skip("the sum may broadcast");
  if (norm.num_outputs() > 1) return rw.Skip("it returns its statistics");
  for (const int input : {kScale, kBias}) {
    if (norm.input(input) != nullptr && norm.input(input)->constant() == nullptr) {
      return rw.Skip("the scale or the bias is not constant");
    }
  }
  return rw.Replace(
      norm,
      rw.Op("AddLayerNormalization",
            {add->input(0), norm.input(kScale), norm.input(kBias), add->input(1)}, norm.attrs));
}

const PassRegistration kResidual("fuse-residual-norm",
                                 Patterns({{"LayerNormalization", AbsorbResidual}}));

}  // namespace
}  // namespace openatc
