#include "passes/conv/pack_conv.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "graph/ir/compile_budget.h"
#include "kernels/conv/conv_cost.h"
#include "kernels/conv/winograd_weights.h"
#include "kernels/gemm/gemm_core.h"
#include "opp/conv/conv_layer.h"
#include "passes/activation_match.h"
#include "passes/exact_sums.h"
#include "register/definition/op_def.h"

namespace openatc {
namespace {

// Beside the largest weight, this is as good as zero.
constexpr float kNegligible = 0x1p-14F;

// NaN if there is one.
float LargestOf(ArrayRef<float> weights) {
  uint32_t bits = 0;
  for (const float weight : weights)
    bits = std::max(bits, std::bit_cast<uint32_t>(std::fabs(weight)));
  return std::bit_cast<float>(bits);
}

// Winograd's sums are right only to within the rounding of a whole window's largest terms. That is
// all one can ask of a trained filter, but a designed one promises more: with one sign it keeps the
// sign, with zeros it ignores those inputs, and with coarse weights it is exact.
bool SuitsWinograd(ArrayRef<float> filter, ArrayRef<float> channel_weights, float layers_largest) {
  const int64_t taps = std::ssize(filter) / std::ssize(channel_weights);
  const float own_largest = LargestOf(filter);
  if (own_largest == 0) return true;
  float largest = 0;
  // Training leaves some filters to decay, and each of their weights at its own pace.
  const bool has_decayed = own_largest < kNegligible * layers_largest;
  for (size_t input = 0; input < channel_weights.size() && !has_decayed; ++input) {
    largest =
        std::max(largest, LargestOf(filter.slice(input * taps, taps)) / channel_weights[input]);
  }
  int64_t zeros = 0;
  int64_t positives = 0;
  int64_t negatives = 0;
  for (size_t input = 0; input < channel_weights.size(); ++input) {
    // The run disregards a channel that no filter reads.
    if (channel_weights[input] == kMinChannelWeight) continue;
    const float least = kNegligible * largest * channel_weights[input];
    const int64_t earlier = positives + negatives;
    for (const float weight : filter.slice(input * taps, taps)) {
      if (weight == 0 && !has_decayed) return false;
      positives += weight > least;
      negatives += weight < -least;
    }
    if (positives + negatives == earlier) return false;
    zeros += taps - (positives + negatives - earlier);
  }
  const bool may_skip_tap = 2 * taps * zeros >= zeros + positives + negatives;
  return positives > 0 && negatives > 0 && !may_skip_tap;
}

// The run weighs a channel alike under all taps, and so would count a value that no filter reads.
bool IgnoresATap(ArrayRef<float> values, int64_t outputs, ArrayRef<float> channel_weights) {
  std::vector<float> sizes(values.size() / outputs);
  for (; !values.empty(); values = values.drop_front(sizes.size())) {
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] += std::fabs(values[i]);
  }
  const size_t taps = sizes.size() / channel_weights.size();
  for (size_t input = 0; input < channel_weights.size(); ++input) {
    const auto [least, most] =
        std::ranges::minmax(ArrayRef<float>(sizes).slice(input * taps, taps));
    if (channel_weights[input] > kMinChannelWeight && least <= kNegligible * most) return true;
  }
  return false;
}

bool GroupSuitsWinograd(ArrayRef<float> values, int64_t outputs, int64_t inputs) {
  const int64_t size = std::ssize(values) / outputs;
  // Larger weights could overflow with inputs that the run admits.
  constexpr float kMaxWeight = 0x1p20F;
  const float largest = LargestOf(values);
  if (!(largest <= kMaxWeight) || HasCoarseColumn({values.data(), size, outputs, 1, size}))
    return false;
  std::vector<float> channel_weights(inputs);
  WeighChannels(values.data(), outputs, inputs, size / inputs, channel_weights.data());
  if (IgnoresATap(values, outputs, channel_weights)) return false;
  for (int64_t i = 0; i < outputs; ++i) {
    if (!SuitsWinograd(values.slice(i * size, size), channel_weights, largest)) return false;
  }
  return true;
}

bool SuitsWinograd(const Tensor& weights, int64_t groups) {
  const int64_t size = weights.size() / groups;
  for (int64_t group = 0; group < groups; ++group) {
    if (!GroupSuitsWinograd(weights.values<float>().slice(group * size, size),
                            weights.dim(0) / groups, weights.dim(1))) {
      return false;
    }
  }
  return true;
}

// Whether the value may come from a Relu, through at most `steps` nodes that keep its zeros.
bool IsRectified(const Value* value, int steps = 2) {
  const Node* node = value->producer();
  if (node == nullptr) return false;
  // A plugin's activation may leave zeros too, and missing those costs more than expecting them.
  if (node->set() == OpSet::kCustom) return node->def->is_elementwise;
  if (const std::optional<Activation> activation = ActivationOf(*node)) {
    const SplitActivation split(*activation);
    return split.clamps && split.low == 0;
  }
  return steps > 0 && (node->Is("Transpose") || node->Is("MaxPool") || node->Is("Concat")) &&
         IsRectified(node->input(0), steps - 1);
}

}  // namespace

Result<PackedWeights> PackConv(const Node& conv, const PassOptions& options) {
  const Tensor& weights = *conv.input(1)->constant();
  const bool is_forward = conv.Is("Conv");
  ASSIGN_OR_RETURN(const ConvLayer layer,
                   ConvLayer::Read(conv.attrs, Shape(weights.dims()),
                                   is_forward ? WindowSpec::Direction::kForward
                                              : WindowSpec::Direction::kTransposed));
  ConvAlgorithm algorithm = ChooseTransposedAlgorithm(layer.PlaceFilter());
  if (is_forward) {
    ASSIGN_OR_RETURN(const ConvShape typical,
                     layer.PlaceTypical(options.hints.Apply(conv.input(0)->shape()),
                                        ImageLayout::kChannelsFirst));
    const bool is_bf16 = options.PrecisionOf(conv) == Precision::kBf16;
    algorithm = ChooseConvAlgorithm(typical, /*allow_winograd=*/false, is_bf16);
    const ConvAlgorithm fastest =
        ChooseConvAlgorithm(typical, !options.strict_math, is_bf16, IsRectified(conv.input(0)));
    if (fastest != algorithm && SuitsWinograd(weights, layer.groups())) algorithm = fastest;
    if (IsChannelwise(algorithm) && !HasFiniteWeights(weights)) algorithm = ConvAlgorithm::kDirect;
  }

  const ConvShape filter = layer.PlaceFilter();
  const int64_t size = PackedConvSize(algorithm, filter);
  if (!CompileBudget::HasRoomToSpare(size * sizeof(float))) {
    return Error(Code::kOutOfMemory, "packed weights would grow the model too much");
  }
  ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(DType::kF32, {size}));
  PackConvWeights(algorithm, filter, weights.data<float>(), packed.data<float>());
  Attributes attrs = conv.attrs;
  attrs.Set("algorithm", ConvAlgorithmName(algorithm));
  attrs.Set("weight_shape", weights.dims());
  return PackedWeights{std::move(packed), std::move(attrs)};
}

}  // namespace openatc
