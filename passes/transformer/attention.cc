// Recognises attention: a product, scales and masks in any order, a softmax, and a second product.
#include <algorithm>
#include <array>

#include "base/thread_pool.h"
#include "opp/fused_attention/fused_attention.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// The most operators between the first product and the softmax.
constexpr int kMaxSteps = 6;

// Whether a Reshape only regroups the axes ahead of the last two.
bool KeepsMatrices(const Node* node) {
  if (node == nullptr || !node->Is("Reshape")) return false;
  const Shape& from = node->input(0)->shape();
  const Shape& to = node->output()->shape();
  return from[-1] == to[-1] && from[-2] == to[-2];
}

// One operator between the first product and the softmax, and the input that carries the scores.
struct Step {
  const Node* node;
  int scores;
};

// The inputs of `node` that may carry scores.
SmallVector<int, 2> ScoreInputs(const Node& node) {
  if (node.Is("Add")) return {0, 1};
  if (const std::optional<Scaled> scaled = ScalingBy(&node))
    return {scaled->value == node.input(0) ? 0 : 1};
  if (KeepsMatrices(&node)) return {0};
  if (node.Is("Where") && ScalarBeside(node.input(2), node.input(1))) return {1};
  if (node.Is("Where") && ScalarBeside(node.input(1), node.input(2))) return {2};
  return {};
}

// Finds the first product, and appends the steps from it to `scores` in the order in which they
// run.
const Node* TraceScores(const Value* scores, SmallVector<Step>& steps, int depth = kMaxSteps) {
  const Node* node = scores->HasOneUse() ? scores->producer() : nullptr;
  if (node == nullptr || node->Is("MatMul") || node->Is("MatMulTransposed")) return node;
  if (depth == 0) return nullptr;
  for (const int input : ScoreInputs(*node)) {
    if (const Node* product = TraceScores(node->input(input), steps, depth - 1)) {
      steps.push_back({node, input});
      return product;
    }
  }
  return nullptr;
}

// The softmax that makes `weights`, perhaps through Where(IsNaN(p), 0, p).
const Node* SoftmaxUnder(const Value* weights, bool& zeroes_nan) {
  const Node* where = SoleProducer(weights, "Where");
  zeroes_nan = where != nullptr;
  if (where == nullptr) return SoleProducer(weights, "Softmax");
  const Value* raw = where->input(2);
  const Node* is_nan = SoleProducer(where->input(0), "IsNaN");
  const bool is_guard = is_nan != nullptr && is_nan->input(0) == raw && raw->uses().size() == 2 &&
                        !raw->is_graph_output() && ScalarBeside(where->input(1), raw) == 0;
  return is_guard ? raw->ProducerIf("Softmax") : nullptr;
}

// An operand of a product, as `factor` times the matrices of `value`, or of its transpose.
struct Matrices {
  Value* value;
  bool transposed = false;
  double factor = 1;
};

using Operands = std::array<Matrices, 3>;

// Goes back through scales, transposes and regroupings to the earliest value that `accepts` allows.
// The values keep their scale: weights that pick one of them must give it exactly.
Matrices Peel(const Operands& operands, int index,
              FunctionRef<bool(const Shape&, bool regrouped)> accepts) {
  Matrices at = operands[index];
  Matrices best = at;
  bool regrouped = false;
  for (int i = 0; i < kMaxLookBack && at.value->producer() != nullptr; ++i) {
    const Node* node = at.value->producer();
    const std::optional<Scaled> scaled = index != kValue ? ScalingBy(node) : std::nullopt;
    if (scaled && IsModerate(at.factor * scaled->factor)) {
      at = {scaled->value, at.transposed, at.factor * scaled->factor};
    } else if (SwapsLastAxes(node) || KeepsMatrices(node)) {
      at = {node->input(0), at.transposed != node->Is("Transpose"), at.factor};
    } else {
      break;
    }
    if (at.value->shape().rank() < 2) break;
    regrouped = regrouped || node->Is("Reshape");
    if (accepts(at.value->shape(), regrouped)) best = at;
  }
  return best;
}

// Where the products run on [batch * head, ...], the operands from before that was merged.
std::optional<Operands> Unmerge(const Operands& operands, ArrayRef<Step> steps) {
  const auto has_heads = [](const Shape& shape, bool) { return shape.rank() == 4; };
  Operands sources = operands;
  for (const int index : {kQuery, kKey, kValue}) sources[index] = Peel(operands, index, has_heads);
  const Shape leading = sources[kQuery].value->shape().DropBack(2);
  const auto fits = [&](const Value* value) { return value->shape().DropBack(2) == leading; };
  if (leading.rank() != 2 || !fits(sources[kKey].value) || !fits(sources[kValue].value)) {
    return std::nullopt;
  }
  for (const Step& step : steps) {
    if (step.node->Is("Reshape") || fits(step.node->input(step.scores))) continue;
    // A mask on merged axes has to be the same for all of them.
    for (const Value* input : step.node->inputs()) {
      if (input == step.node->input(step.scores)) continue;
      if (input->shape().DropBack(2).NumElements() != 1) return std::nullopt;
    }
  }
  return sources;
}

// The steps so far, as Where(keep, scale * scores, fill) + mask.
struct Masking {
  void Apply(const Step& step, Rewriter& rw) {
    const Node& node = *step.node;
    if (node.Is("Add")) {
      Value* term = node.input(1 - step.scores);
      mask = mask != nullptr ? rw.Op("Add", {mask, term}) : term;
    } else if (node.Is("Where")) {
      keep = step.scores == 1 ? node.input(0) : rw.Op("Not", {node.input(0)});
      fill = *ScalarConstant(node.input(3 - step.scores));
      if (mask != nullptr) mask = rw.Op("Where", {keep, mask, rw.Scalar(DType::kF32, 0)});
    } else if (const std::optional<Scaled> scaled = ScalingBy(&node)) {
      scale *= scaled->factor;
      fill *= scaled->factor;
      if (mask != nullptr) mask = rw.Op("Mul", {mask, rw.Scalar(DType::kF32, scaled->factor)});
    }
  }

  double scale = 1;
  double fill = 0;
  Value* keep = nullptr;
  Value* mask = nullptr;
};

// The result has rank 4.
Value* BuildAttention(const Operands& operands, ArrayRef<Step> steps, bool zeroes_nan,
                      Rewriter& rw) {
  Masking masking{.scale = operands[kQuery].factor * operands[kKey].factor};
  for (const Step& step : steps) masking.Apply(step, rw);
  Attributes attrs{{"scale", masking.scale}, {"fill", masking.fill}, {"zeroes_nan", zeroes_nan}};
  std::vector<Value*> inputs;
  for (const int index : {kQuery, kKey, kValue}) {
    Value* value = operands[index].value;
    while (rw.status().ok() && value->shape().rank() < 4)
      value = rw.Op("Unsqueeze", {value, rw.Ints({0})});
    const Dims swapped = {0, 1, 3, 2};
    if (operands[index].transposed && index == kQuery) {
      value = rw.Op("Transpose", {value}, {{"perm", swapped}});
    } else if (operands[index].transposed) {
      attrs.Set(kAxesAttr[index], swapped);
    }
    inputs.push_back(value);
  }
  inputs.insert(inputs.end(), {masking.mask, masking.keep});
  return rw.Op("FusedAttention", inputs, attrs);
}

// [batch, head, ...] -> [batch * head, ...].
Value* MergeLeadingAxes(Value* y, Rewriter& rw) {
  const auto sizes = [&](int start, int end) {
    return rw.Op("Shape", {y}, {{"start", start}, {"end", end}});
  };
  Value* target =
      rw.Op("Concat", {rw.Op("Mul", {sizes(0, 1), sizes(1, 2)}), sizes(2, 4)}, {{"axis", 0}});
  return rw.Op("Reshape", {y, target}, {{"allowzero", 1}});
}

Match FuseAttention(Node& root, Rewriter& rw) {
  bool zeroes_nan = false;
  const Node* regroup = SoleProducer(root.input(0), "Reshape");
  if (!KeepsMatrices(regroup)) regroup = nullptr;
  const Node* softmax = SoftmaxUnder((regroup != nullptr ? *regroup : root).input(0), zeroes_nan);
  if (softmax == nullptr) return rw.Skip("the left side is not a softmax that only it reads");
  if (root.output()->dtype() != DType::kF32) return rw.Skip("it is not float32");
  const int rank = root.output()->shape().rank();
  if (const int64_t axis = softmax->attrs.Int("axis");
      axis != -1 && axis != softmax->output()->shape().rank() - 1) {
    return rw.Skip("the softmax is not over the keys");
  }
  SmallVector<Step> steps;
  const Node* product = TraceScores(softmax->input(0), steps);
  if (product == nullptr) return rw.Skip("the scores are shared, or are not a masked product");
  if (regroup != nullptr) steps.push_back({regroup, 0});
  const auto count = [&](std::string_view op) {
    return std::count_if(steps.begin(), steps.end(), [&](const Step& s) { return s.node->Is(op); });
  };
  if (count("Where") > 1) return rw.Skip("there are two masks that replace scores");

  Operands operands = {
      {{product->input(0)}, {product->input(1), product->Is("MatMul")}, {root.input(1)}}};
  bool ranks_fit = rank >= 2 && rank <= 4;
  for (const Matrices& operand : operands)
    ranks_fit = ranks_fit && operand.value->shape().rank() == rank;
  for (const Step& step : steps) {
    const Shape& scores = step.node->output()->shape();
    ranks_fit = ranks_fit && scores.has_rank() && scores.rank() <= 4;
  }
  if (!ranks_fit) return rw.Skip("the operands do not share a rank from 2 to 4");
  if (rank == 2 &&
      (product->input(1)->constant() != nullptr || root.input(1)->constant() != nullptr)) {
    return rw.Skip("constant weights are better packed");
  }

  if (const auto sources = rank == 3 ? Unmerge(operands, steps) : std::nullopt) {
    return rw.Replace(root, MergeLeadingAxes(BuildAttention(*sources, steps, zeroes_nan, rw), rw));
  }
  if (count("Reshape") > 0) return rw.Skip("the scores are regrouped, and the operands are not");
  for (const int index : {kQuery, kKey, kValue}) {
    const Shape leading = operands[index].value->shape().DropBack(2);
    operands[index] = Peel(operands, index, [&](const Shape& shape, bool regrouped) {
      return !regrouped || shape.DropBack(2) == leading;
    });
  }
  Value* y = BuildAttention(operands, steps, zeroes_nan, rw);
  for (int axes = 4; axes > rank; --axes) y = rw.Op("Squeeze", {y, rw.Ints({0})});
  return rw.Replace(root, y);
}

const PassRegistration kPass("fuse-attention", Patterns({{"MatMul", FuseAttention}}));

}  // namespace
}  // namespace openatc
