// Recognises attention: a product, perhaps a soft cap, scales and masks in any order, a softmax
// that may have sinks, and a second product.
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/thread_pool.h"
#include "opp/fused_attention/fused_attention.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// The most operators between the first product and the softmax.
constexpr int kMaxSteps = 9;
// Larger factors turn a rounding of the queries into a broken tie.
constexpr double kMaxHeadFactor = 128;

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
  bool is_by_window = false;  // The scores are [image, window, head, query, key] here.
};

// The constant, if `node` multiplies a product by one that is the same for all keys, as a
// temperature for each head is.
Value* HeadFactorOf(const Node& node) {
  if (!node.Is("Mul") || ScalingBy(&node)) return nullptr;
  Value* factor = node.input(node.input(0)->constant() != nullptr ? 0 : 1);
  const Value* scores = OtherInput(node, factor);
  if (factor->constant() == nullptr || factor->dtype() != DType::kF32 || factor->shape()[-1] != 1 ||
      scores->ProducerIf("MatMul") == nullptr || node.output()->shape() != scores->shape()) {
    return nullptr;
  }
  const auto is_moderate = [](float x) { return IsModerate(x) && std::fabs(x) <= kMaxHeadFactor; };
  return llvm::all_of(factor->constant()->values<float>(), is_moderate) ? factor : nullptr;
}

// The inputs of `node` that may carry scores.
SmallVector<int, 2> ScoreInputs(const Node& node) {
  if (node.Is("Add")) return {0, 1};
  if (const std::optional<Scaled> scaled = ScalingBy(&node))
    return {scaled->value == node.input(0) ? 0 : 1};
  if (const Value* factor = HeadFactorOf(node)) return {factor == node.input(0) ? 1 : 0};
  if (KeepsMatrices(&node) || node.Is("Tanh")) return {0};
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

// weights[..., :-1], which leaves out a column of sinks.
bool DropsLastColumn(const Node* slice) {
  if (slice == nullptr || ScalarConstant(slice->input(1)) != 0) return false;
  const Value* x = slice->input(0);
  return IsLastAxis(ScalarConstant(slice->input(3)), x) &&
         (ScalarConstant(slice->input(2)) == -1 ||
          slice->output()->shape()[-1] == x->shape()[-1] - 1) &&
         (slice->input(4) == nullptr || ScalarConstant(slice->input(4)) == 1);
}

// The node that makes x in x - max(x), which the softmax would do anyway, or else that of `value`.
const Node* UnderShift(const Value* value) {
  const Node* sub = SoleProducer(value, "Sub");
  if (sub == nullptr) return value->HasOneUse() ? value->producer() : nullptr;
  const Value* x = sub->input(0);
  const Node* max = SoleProducer(sub->input(1), "ReduceMax");
  const bool is_shift = max != nullptr && max->input(0) == x && max->attrs.Bool("keepdims") &&
                        IsLastAxis(ScalarConstant(max->input(1)), x) && x->uses().size() == 2 &&
                        !x->is_graph_output();
  return is_shift ? x->producer() : nullptr;
}

// A column of [batch, head, query, 1] that differs only between heads, or what it is expanded from.
Value* SinksIn(Value* column) {
  const Shape& shape = column->shape();
  if (shape.rank() != 4 || shape[3] != 1) return nullptr;
  if (const Node* expand = column->ProducerIf("Expand")) column = expand->input(0);
  const Shape& given = column->shape();
  if (given.NumElements() == 1 || given.NumElements() == given[-3]) return column;
  const Tensor* tensor = column->constant();
  if (tensor == nullptr || given.rank() != 4 || tensor->size() == 0) return nullptr;
  const int64_t queries = tensor->dim(2);
  for (int64_t i = 0; i < tensor->size(); ++i) {
    if (tensor->DoubleAt(i) != tensor->DoubleAt(i / queries % tensor->dim(1) * queries)) {
      return nullptr;
    }
  }
  return column;
}

// What goes into a softmax over the keys.
struct Weighing {
  const Value* scores = nullptr;
  Value* sinks = nullptr;
  bool zeroes_nan = false;
};

// An operand of a product, as `factor` times the matrices of `value`, or of its transpose.
struct Matrices {
  Value* value;
  bool transposed = false;
  double factor = 1;
};

using Operands = std::array<Matrices, 3>;

// The other input, if `node` adds a zero. That changes at most the sign of a zero score.
Value* UnderAddedZero(const Node& node) {
  if (!node.Is("Add")) return nullptr;
  Value* value = node.input(node.input(0)->constant() != nullptr ? 1 : 0);
  return ScalarBeside(OtherInput(node, value), value) == 0 ? value : nullptr;
}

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
    } else if (Value* same = index != kValue ? UnderAddedZero(*node) : nullptr) {
      at.value = same;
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

// By adding or dropping leading axes of size 1.
Value* WithRankFour(Value* value, Rewriter& rw) {
  while (rw.status().ok() && value->shape().rank() != 4) {
    value = rw.Op(value->shape().rank() < 4 ? "Unsqueeze" : "Squeeze", {value, rw.Ints({0})});
  }
  return value;
}

// Shifted windows are masked as [image, window, head, query, key], between two Reshapes. If the
// steps are so, this marks those in between, and drops the Reshapes.
void MarkWindowSteps(const Shape& scores, SmallVector<Step>& steps) {
  if (scores.rank() != 4 || scores[2] != scores[3]) return;
  SmallVector<Step> marked;
  std::optional<Dim> windows;
  for (Step step : steps) {
    const Node& node = *step.node;
    const Shape& shape = node.output()->shape();
    step.is_by_window = shape.rank() == 5;
    if (step.is_by_window ? shape.DropFront(2) != scores.DropFront(1) : shape != scores) return;
    if (node.Is("Reshape")) continue;
    if (shape != node.input(step.scores)->shape() || node.Is("Where")) return;
    if (step.is_by_window && node.Is("Add")) {
      // The masks have to be the same for all images, and to count the windows alike.
      const Shape& mask = node.input(1 - step.scores)->shape();
      if (mask.rank() == 5 && mask[0] != 1) return;
      if (windows && *windows != shape[1]) return;
      windows = shape[1];
    }
    marked.push_back(step);
  }
  if (!steps.empty() && steps.back().node->output()->shape() == scores) steps = marked;
}

// The steps so far, as Where(keep, cap(scale * scores), fill) + mask.
struct Masking {
  void Apply(const Step& step, Rewriter& rw) {
    const Node& node = *step.node;
    if (node.Is("Add")) {
      Value* term = node.input(1 - step.scores);
      if (step.is_by_window) term = WithRankFour(term, rw);
      Value*& sum = step.is_by_window ? cyclic_mask : mask;
      sum = sum != nullptr ? rw.Op("Add", {sum, term}) : term;
    } else if (node.Is("Where")) {
      keep = step.scores == 1 ? node.input(0) : rw.Op("Not", {node.input(0)});
      fill = *ScalarConstant(node.input(3 - step.scores));
      if (mask != nullptr) mask = rw.Op("Where", {keep, mask, rw.Scalar(DType::kF32, 0)});
    } else if (node.Is("Tanh")) {
      softcap = 1;
    } else if (const std::optional<Scaled> scaled = ScalingBy(&node)) {
      scale *= scaled->factor;
      fill *= scaled->factor;
      softcap *= std::fabs(scaled->factor);
      for (Value** sum : {&mask, &cyclic_mask}) {
        if (*sum != nullptr) *sum = rw.Op("Mul", {*sum, rw.Scalar(DType::kF32, scaled->factor)});
      }
    }
  }

  double scale = 1;
  double softcap = 0;
  double fill = 0;
  Value* keep = nullptr;
  Value* mask = nullptr;
  Value* cyclic_mask = nullptr;
};

// The result has rank 4.
Value* BuildAttention(const Operands& operands, ArrayRef<Step> steps, const Weighing& weighing,
                      Rewriter& rw) {
  Masking masking{.scale = operands[kQuery].factor * operands[kKey].factor};
  for (const Step& step : steps) masking.Apply(step, rw);
  Attributes attrs{{"scale", masking.scale},
                   {"fill", masking.fill},
                   {"zeroes_nan", weighing.zeroes_nan},
                   {"softcap", masking.softcap}};
  std::vector<Value*> inputs;
  for (const int index : {kQuery, kKey, kValue}) {
    Value* value = WithRankFour(operands[index].value, rw);
    const Dims swapped = {0, 1, 3, 2};
    if (operands[index].transposed && index == kQuery) {
      value = rw.Op("Transpose", {value}, {{"perm", swapped}});
    } else if (operands[index].transposed) {
      attrs.Set(kAxesAttr[index], swapped);
    }
    inputs.push_back(value);
  }
  Value* sinks = weighing.sinks;
  if (sinks != nullptr && sinks->shape().rank() == 4) {
    sinks = rw.Op("Slice", {sinks, rw.Ints({0, 0}), rw.Ints({1, 1}), rw.Ints({0, 2})});
  }
  if (sinks != nullptr) sinks = rw.Op("Reshape", {sinks, rw.Ints({-1})});
  inputs.insert(inputs.end(),
                {masking.mask, masking.keep, nullptr, nullptr, sinks, masking.cyclic_mask});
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
  Weighing weighing;
  const Node* regroup = SoleProducer(root.input(0), "Reshape");
  if (!KeepsMatrices(regroup)) regroup = nullptr;
  const Value* weights = (regroup != nullptr ? *regroup : root).input(0);
  const Node* cut = SoleProducer(weights, "Slice");
  const bool has_sinks = DropsLastColumn(cut);
  const Node* softmax = SoftmaxUnder(has_sinks ? cut->input(0) : weights, weighing.zeroes_nan);
  if (softmax == nullptr) return rw.Skip("the left side is not a softmax that only it reads");
  if (root.output()->dtype() != DType::kF32) return rw.Skip("it is not float32");
  const int rank = root.output()->shape().rank();
  if (const int64_t axis = softmax->attrs.Int("axis");
      axis != -1 && axis != softmax->output()->shape().rank() - 1) {
    return rw.Skip("the softmax is not over the keys");
  }
  weighing.scores = softmax->input(0);
  if (has_sinks) {
    const Node* join = UnderShift(weighing.scores);
    const bool adds_column = join != nullptr && join->Is("Concat") && join->num_inputs() == 2 &&
                             IsLastAxis(join->attrs.Int("axis"), join->output()) && rank == 4;
    weighing.sinks = adds_column ? SinksIn(join->input(1)) : nullptr;
    if (weighing.sinks == nullptr) return rw.Skip("the last column is not a sink for each head");
    weighing.scores = join->input(0);
  }
  SmallVector<Step> steps;
  const Node* product = TraceScores(weighing.scores, steps);
  if (product == nullptr) return rw.Skip("the scores are shared, or are not a masked product");
  if (regroup != nullptr) steps.push_back({regroup, 0});
  Value* head_factor = steps.empty() ? nullptr : HeadFactorOf(*steps.front().node);
  if (head_factor != nullptr) steps.erase(steps.begin());
  MarkWindowSteps(product->output()->shape(), steps);
  const auto count = [&](std::string_view op) {
    return std::count_if(steps.begin(), steps.end(), [&](const Step& s) { return s.node->Is(op); });
  };
  if (count("Where") > 1) return rw.Skip("there are two masks that replace scores");
  if (count("Tanh") > 0) {
    const auto* first = llvm::find_if(
        steps, [](const Step& s) { return !ScalingBy(s.node) && !s.node->Is("Reshape"); });
    if (count("Tanh") > 1 || !first->node->Is("Tanh")) return rw.Skip("the cap follows a mask");
  }

  Operands operands = {
      {{product->input(0)}, {product->input(1), product->Is("MatMul")}, {root.input(1)}}};
  bool ranks_fit = rank >= 2 && rank <= 4;
  for (const Matrices& operand : operands)
    ranks_fit = ranks_fit && operand.value->shape().rank() == rank;
  for (const Step& step : steps) {
    const Shape& scores = step.node->output()->shape();
    ranks_fit = ranks_fit && scores.has_rank() && (scores.rank() <= 4 || step.is_by_window);
  }
  if (!ranks_fit) return rw.Skip("the operands do not share a rank from 2 to 4");
  if (rank == 2 &&
      (product->input(1)->constant() != nullptr || root.input(1)->constant() != nullptr)) {
    return rw.Skip("constant weights are better packed");
  }

  if (head_factor != nullptr) {
    operands[kQuery].value = rw.Op("Mul", {operands[kQuery].value, head_factor});
  }
  if (const auto sources = rank == 3 ? Unmerge(operands, steps) : std::nullopt) {
    return rw.Replace(root, MergeLeadingAxes(BuildAttention(*sources, steps, weighing, rw), rw));
  }
  if (count("Reshape") > 0) return rw.Skip("the scores are regrouped, and the operands are not");
  for (const int index : {kQuery, kKey, kValue}) {
    const Shape leading = operands[index].value->shape().DropBack(2);
    operands[index] = Peel(operands, index, [&](const Shape& shape, bool regrouped) {
      return !regrouped || shape.DropBack(2) == leading;
    });
  }
  Value* y = BuildAttention(operands, steps, weighing, rw);
  for (int axes = 4; axes > rank; --axes) y = rw.Op("Squeeze", {y, rw.Ints({0})});
  return rw.Replace(root, y);
}

const PassRegistration kPass("fuse-attention", Patterns({{"MatMul", FuseAttention}}));

}  // namespace
}  // namespace openatc
