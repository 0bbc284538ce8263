// Gives the activations that are made of straight pieces the one spelling that epilogues know.
// None of these rewrites changes a rounding.
#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/activation_match.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

using Kind = Activation::Kind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Clamp {
  Value* x;
  float low;
  float high;
};

std::optional<Clamp> ClampOf(const Node* node) {
  if (node == nullptr || node->num_outputs() != 1 || node->output()->dtype() != DType::kF32) {
    return std::nullopt;
  }
  if (const std::optional<Activation> known = ActivationOf(*node)) {
    if (known->kind == Kind::kRelu) return Clamp{node->input(0), 0, kInfinity};
    if (known->kind != Kind::kClip || known->alpha > known->beta) return std::nullopt;
    return Clamp{node->input(0), known->alpha, known->beta};
  }
  if (!(node->Is("Max") || node->Is("Min")) || node->num_inputs() != 2) return std::nullopt;
  Value* x = node->input(node->input(0)->constant() != nullptr ? 1 : 0);
  const std::optional<double> bound = ScalarBeside(OtherInput(*node, x), x);
  if (!bound || !std::isfinite(*bound)) return std::nullopt;
  const auto number = static_cast<float>(*bound);
  return node->Is("Max") ? Clamp{x, number, kInfinity} : Clamp{x, -kInfinity, number};
}

// Min(Relu(x), 6) -> Clip(x, 0, 6).
Match MakeClip(Node& root, Rewriter& rw) {
  std::optional<Clamp> clamp = ClampOf(&root);
  if (!clamp) return rw.Skip("the bounds are not float32 numbers");
  if (const auto inner = clamp->x->HasOneUse() ? ClampOf(clamp->x->producer()) : std::nullopt) {
    clamp = {inner->x, std::clamp(inner->low, clamp->low, clamp->high),
             std::clamp(inner->high, clamp->low, clamp->high)};
  } else if (ActivationOf(root)) {
    return rw.Skip("it follows no other clamp");
  }
  return rw.Replace(root, rw.Op("Clip", {clamp->x, rw.Scalar(DType::kF32, clamp->low),
                                         rw.Scalar(DType::kF32, clamp->high)}));
}

Match ReplaceByLeaky(Node& root, Value* x, double slope, Rewriter& rw) {
  return rw.Replace(root, rw.Op("LeakyRelu", {x}, {{"alpha", slope}}));
}

Match FromPRelu(Node& prelu, Rewriter& rw) {
  Value* x = prelu.input(0);
  const Tensor* slopes = prelu.input(1)->constant();
  if (x->dtype() != DType::kF32 || slopes == nullptr || slopes->size() == 0) {
    return rw.Skip("the slopes are not float32 constants");
  }
  const float slope = slopes->data<float>()[0];
  if (!std::isnormal(slope) ||
      !std::ranges::all_of(slopes->values<float>(), [=](float own) { return own == slope; })) {
    return rw.Skip("there is not one ordinary slope");
  }
  if (slopes->size() > 1 && prelu.output()->shape() != x->shape()) {
    return rw.Skip("the slopes may not fit");
  }
  return ReplaceByLeaky(prelu, x, slope, rw);
}

// The factor, if `value` is a multiple of `x` with the same sign.
std::optional<double> SlopeOf(const Value* value, const Value* x) {
  const std::optional<Scaled> scaled = ScalingBy(value->ProducerIf("Mul"));
  if (!scaled || scaled->value != x || scaled->factor <= 0) return std::nullopt;
  return scaled->factor;
}

// Max(x, 0.1 * x)
Match FromMax(Node& max, Rewriter& rw) {
  for (int side = 0; side < 2 && max.num_inputs() == 2; ++side) {
    const std::optional<double> slope = SlopeOf(max.input(1 - side), max.input(side));
    if (slope && *slope < 1) return ReplaceByLeaky(max, max.input(side), *slope, rw);
  }
  return rw.Skip("one input is not a fraction of the other");
}

// Where(x > 0, x, 0.1 * x)
Match FromWhere(Node& where, Rewriter& rw) {
  const Node* test = where.input(0)->producer();
  const bool is_above = test != nullptr && (test->Is("Greater") || test->Is("GreaterOrEqual"));
  const bool is_below = test != nullptr && (test->Is("Less") || test->Is("LessOrEqual"));
  if (!is_above && !is_below) return rw.Skip("the condition is no comparison");
  Value* x = where.input(is_above ? 1 : 2);
  const std::optional<double> slope = SlopeOf(where.input(is_above ? 2 : 1), x);
  if (!slope || test->input(0) != x || ScalarBeside(test->input(1), x) != 0) {
    return rw.Skip("it does not scale what is below 0");
  }
  return ReplaceByLeaky(where, x, *slope, rw);
}

const PassRegistration kPass("recognize-piecewise-linear", Patterns({
                                                               {"Max", FromMax},
                                                               {"Max", MakeClip},
                                                               {"Min", MakeClip},
                                                               {"Relu", MakeClip},
                                                               {"Clip", MakeClip},
                                                               {"PRelu", FromPRelu},
                                                               {"Where", FromWhere},
                                                           }));

}  // namespace
}  // namespace openatc
