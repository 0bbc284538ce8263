#include "passes/conv/pack_conv.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/ir/compile_budget.h"
#include "opp/conv/conv_layer.h"

namespace openatc {
namespace {

// Integer weights count or mask, so their results have to be exact. And one that is not finite
// would spread over its whole tile.
bool ToleratesWinograd(ArrayRef<float> weights) {
  return llvm::any_of(weights, [](float w) { return w != std::trunc(w); }) &&
         llvm::all_of(weights, [](float w) { return std::isfinite(w); });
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
    if (fastest != algorithm && ToleratesWinograd(weights.values<float>())) algorithm = fastest;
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
