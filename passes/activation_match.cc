#include "passes/activation_match.h"

#include <cmath>
#include <limits>

#include "passes/rewriter.h"

namespace openatc {
namespace {

using Kind = Activation::Kind;

std::optional<Activation> ClipOf(const Node& clip) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto low = clip.input(1) != nullptr ? ScalarConstant(clip.input(1)) : -kInfinity;
  const auto high = clip.input(2) != nullptr ? ScalarConstant(clip.input(2)) : kInfinity;
  if (!low || !high || std::isnan(*low) || std::isnan(*high)) return std::nullopt;
  return Activation{Kind::kClip, static_cast<float>(*low), static_cast<float>(*high)};
}

}  // namespace

std::optional<Activation> ActivationOf(const Node& node) {
  if (node.input(0) == nullptr || node.input(0)->dtype() != DType::kF32) return std::nullopt;
  const Attributes& attrs = node.attrs;
  if (node.Is("Relu")) return Activation{Kind::kRelu};
  if (node.Is("Clip")) return ClipOf(node);
  if (node.Is("LeakyRelu")) return Activation{Kind::kLeakyRelu, attrs.Float("alpha")};
  if (node.Is("Sigmoid")) return Activation{Kind::kSigmoid};
  if (node.Is("Tanh")) return Activation{Kind::kTanh};
  if (node.Is("HardSigmoid")) {
    return Activation{Kind::kHardSigmoid, attrs.Float("alpha"), attrs.Float("beta")};
  }
  if (node.Is("HardSwish")) return Activation{Kind::kHardSwish};
  if (node.Is("Swish") && attrs.Float("alpha") == 1) return Activation{Kind::kSilu};
  if (node.Is("Gelu")) {
    return Activation{attrs.String("approximate") == "tanh" ? Kind::kGeluTanh : Kind::kGeluErf};
  }
  return std::nullopt;
}

}  // namespace openatc
