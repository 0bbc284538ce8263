#include "opp/conv/conv_layer.h"

#include <algorithm>
#include <cmath>

namespace openatc {
namespace {

// Networks trade image size for channels, so a free size is guessed from those.
constexpr int64_t kTypicalSizeTimesChannels = 4096;
constexpr int64_t kTypicalSequenceLength = 256;

}  // namespace

Result<ConvLayer> ConvLayer::Read(const Attributes& attrs, const Shape& weights,
                                  WindowSpec::Direction direction) {
  ASSIGN_OR_RETURN(const ImageShape filters,
                   ImageShape::Of(weights, ImageLayout::kChannelsFirst, "the weights"));
  ConvLayer layer;
  layer.weights_ = weights;
  layer.groups_ = attrs.Int("group");
  const Dim whole = weights[0];
  if (layer.groups_ < 1 || (whole.is_constant() && whole.value() % layer.groups_ != 0)) {
    return Invalid("the weights {} do not divide into {} groups", weights, layer.groups_);
  }
  const Dim by_group = weights[1] * layer.groups_;
  if (weights[1].is_constant() && !by_group.is_constant()) {
    return Invalid("{} groups are too many", layer.groups_);
  }
  const bool is_forward = direction == WindowSpec::Direction::kForward;
  layer.input_channels_ = is_forward ? by_group : whole;
  layer.output_channels_ = is_forward ? whole : by_group;
  ASSIGN_OR_RETURN(layer.window_, WindowSpec::Read(attrs, filters.sizes, direction));
  return layer;
}

Status ConvLayer::CheckBias(const Shape& bias) const {
  if (!ProvablyDiffer(bias, Shape{output_channels_})) return OkStatus();
  return Invalid("the bias {} does not fit {} output channels", bias, output_channels_);
}

Result<Shape> ConvLayer::Infer(const Shape& x, ImageLayout layout) const {
  if (x.rank() != weights_.rank()) {
    return Invalid("the input {} and the weights {} differ in rank", x, weights_);
  }
  ASSIGN_OR_RETURN(const ImageShape image, ImageShape::Of(x, layout, "the input"));
  if (ProvablyDiffer(image.channels, input_channels_)) {
    // A source model's convolutions have their channels first, whatever they were lowered to.
    const Shape given = image.In(ImageLayout::kChannelsFirst);
    const Status failure = Invalid("weights {} expect {} channels; the input {} has {}", weights_,
                                   input_channels_, given, image.channels);
    if (given[-1] != input_channels_) return failure.Fix("check the shapes of the model's inputs");
    return failure.Fix(fmt::format(
        "the shape looks channels-last; it should be {}",
        ImageShape::Of(given, ImageLayout::kChannelsLast, "")->In(ImageLayout::kChannelsFirst)));
  }
  ASSIGN_OR_RETURN(const Shape sizes, window_.OutputSizes(image.sizes));
  return ImageShape{image.batch, output_channels_, sizes}.In(layout);
}

ConvShape ConvLayer::Place(const Shape& x, ImageLayout layout) const {
  return {window_.Place(*ImageShape::Of(x, layout, "")), input_channels_.value(),
          output_channels_.value(), groups_};
}

ConvShape ConvLayer::PlaceFilter() const {
  return {window_.Unplaced(), input_channels_.value(), output_channels_.value(), groups_};
}

Result<ConvShape> ConvLayer::PlaceTypical(const Shape& x, ImageLayout layout) const {
  ASSIGN_OR_RETURN(
      ImageShape image,
      ImageShape::Of(x.has_rank() ? x : Shape::OfRank(weights_.rank()), layout, "the input"));
  const int64_t channels =
      std::max({input_channels_.value(), output_channels_.value(), int64_t{1}});
  const int64_t typical = image.sizes.rank() == 1
                              ? kTypicalSequenceLength
                              : std::clamp<int64_t>(kTypicalSizeTimesChannels / channels, 8, 128);
  if (!image.batch.is_constant()) image.batch = 1;
  image.channels = input_channels_;
  for (int i = 0; i < image.sizes.rank(); ++i) {
    if (!image.sizes[i].is_constant()) image.sizes.Set(i, window_.InputFor(i, typical));
  }
  ASSIGN_OR_RETURN(const Shape y, Infer(image.In(layout), layout));
  if (!y.NumElements().is_constant()) return Invalid("the output is too large");
  return Place(image.In(layout), layout);
}

bool HasFiniteWeights(const Tensor& weights) {
  return llvm::all_of(weights.values<float>(), [](float weight) { return std::isfinite(weight); });
}

}  // namespace openatc
