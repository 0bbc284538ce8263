#include "passes/conv/pack_conv.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/ir/compile_budget.h"
#include "opp/conv/conv_layer.h"
#include "passes/exact_sums.h"

namespace openatc {
namespace {

// Winograd's sums are right only to within the rounding of a whole window's largest terms. That is
// all one can ask of a trained filter, but a designed one promises more: with one sign it keeps the
// sign, with zeros it ignores those inputs, and with coarse weights it is exact.
bool SuitsWinograd(ArrayRef<float> filter, ArrayRef<bool> is_input_read) {
  // Larger weights could overflow with inputs that the run admits.
  constexpr float kMaxWeight = 0x1p20F;
  const int64_t taps = std::ssize(filter) / std::ssize(is_input_read);
  int64_t zeros = 0;
  int64_t positives = 0;
  int64_t negatives = 0;
  bool skips_input = false;
  bool is_moderate = true;
  for (size_t input = 0; input < is_input_read.size(); ++input) {
    if (!is_input_read[input]) continue;
    const int64_t earlier_zeros = zeros;
    for (const float weight : filter.slice(input * taps, taps)) {
      zeros += weight == 0;
      positives += weight > 0;
      negatives += weight < 0;
      is_moderate &= std::fabs(weight) <= kMaxWeight;
    }
    skips_input |= zeros - earlier_zeros == taps;
  }
  if (!is_moderate) return false;
  if (positives + negatives == 0) return true;
  const bool may_skip_tap = 2 * taps * zeros >= zeros + positives + negatives;
  return positives > 0 && negatives > 0 && !skips_input && !may_skip_tap;
}

bool SuitsWinograd(const Tensor& weights) {
  const ArrayRef<float> values = weights.values<float>();
  const int64_t outputs = weights.dim(0);
  const int64_t inputs = weights.dim(1);
  const int64_t size = weights.size() / outputs;
  const int64_t taps = size / inputs;
  if (HasCoarseColumn({values.data(), size, outputs, 1, size})) return false;
  // The run disregards a channel that no filter reads.
  SmallVector<bool> is_input_read(inputs);
  for (int64_t i = 0; i < outputs * inputs; ++i) {
    bool& is_read = is_input_read[i % inputs];
    is_read = is_read || llvm::any_of(values.slice(i * taps, taps), [](float w) { return w != 0; });
  }
  for (int64_t i = 0; i < outputs; ++i) {
    if (!SuitsWinograd(values.slice(i * size, size), is_input_read)) return false;
  }
  return true;
}

}  // namespace

Result<PackedWeights> PackConv(const Node& conv, const PassOptions& options) {
  const Tensor& weights = *conv.input(1)->constant();
  const bool is_forward = conv.Is("Conv");
  ASSIGN_OR_RETURN(const ConvLayer layer,
                   ConvLayer::Read(conv.attrs, Shape(weights.dims()),
                                   is_forward ? WindowSpec::Direction::kForward
                                              : WindowSpec::Direction::kTransposed));
  ConvAlgorithm algorithm = ConvAlgorithm::kTransposed;
  if (is_forward) {
    ASSIGN_OR_RETURN(const ConvShape typical,
                     layer.PlaceTypical(options.hints.Apply(conv.input(0)->shape()),
                                        ImageLayout::kChannelsFirst));
    const bool is_bf16 = options.PrecisionOf(conv) == Precision::kBf16;
    algorithm = ChooseConvAlgorithm(typical, /*allow_winograd=*/false, is_bf16);
    const ConvAlgorithm fastest = ChooseConvAlgorithm(typical, !options.strict_math, is_bf16);
    if (fastest != algorithm && SuitsWinograd(weights)) algorithm = fastest;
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
