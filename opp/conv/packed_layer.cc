#include "opp/conv/packed_layer.h"

#include "opp/fused_activation.h"

namespace openatc {

Result<PackedLayer> PackedLayer::Read(const Attributes& attrs) {
  const std::optional<ConvAlgorithm> algorithm = ParseConvAlgorithm(attrs.String("algorithm"));
  if (!algorithm) {
    return Unsupported("there is no algorithm \"{}\"", attrs.String("algorithm"))
        .Fix("compile the model again");
  }
  const DimsRef weights = attrs.Ints("weight_shape");
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kF32, weights));
  if (bytes == 0) return Invalid("the weights {} are empty", ToString(weights));
  ASSIGN_OR_RETURN(ConvLayer layer,
                   ConvLayer::Read(attrs, Shape(weights),
                                   IsTransposed(*algorithm) ? WindowSpec::Direction::kTransposed
                                                            : WindowSpec::Direction::kForward));
  ASSIGN_OR_RETURN(const Activation activation, FusedActivationOf(attrs));
  return PackedLayer{std::move(layer), *algorithm, activation};
}

Result<Shape> PackedLayer::Infer(const OperandContext& c, const Shape& x, int weights) const {
  const Shape& packed = c.shape(weights);
  // Packing at most halves the weights, and ruling that out first keeps the size below from
  // overflowing.
  const bool is_plausible = packed.is_static() && ProvablyAtLeast(packed.NumElements() * 2,
                                                                  layer.weights().NumElements());
  const ConvShape filter = layer.PlaceFilter();
  if (!is_plausible || !ConvSupports(algorithm, filter) ||
      (packed != Shape{PackedConvSize(algorithm, filter)} &&
       (filter.groups > 1 || packed != Shape{ConvReadSize(algorithm, filter)}))) {
    return Invalid("{} are not weights {} packed for {}", packed, layer.weights(),
                   ConvAlgorithmName(algorithm));
  }
  if (c.has_input(weights + 1)) RETURN_IF_ERROR(layer.CheckBias(c.shape(weights + 1)));
  return layer.Infer(x, ImageLayout::kChannelsLast);
}

Status SetConvResult(InferContext& c, const Shape& y, int residual) {
  if (c.has_input(residual) && ProvablyDiffer(c.shape(residual), y)) {
    return Invalid("the residual {} differs from the result {}", c.shape(residual), y);
  }
  return c.SetShape(0, y);
}

}  // namespace openatc
