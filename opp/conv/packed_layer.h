// A channels-last convolution whose weights the compiler has packed.
#pragma once

#include <array>
#include <string_view>

#include "kernels/conv/conv.h"
#include "opp/conv/conv_layer.h"
#include "register/definition/infer.h"

namespace openatc {

// The attributes of PackedConv: those of the source node, the shape that its weights had, the
// algorithm that they are packed for, and an activation.
struct PackedLayer {
  static Result<PackedLayer> Read(const Attributes& attrs);

  // `weights` is the index of the packed weights among the node's inputs. The bias follows them.
  Result<Shape> Infer(const OperandContext& c, const Shape& x, int weights) const;
  ConvShape Place(const Shape& x) const { return layer.Place(x, ImageLayout::kChannelsLast); }

  ConvLayer layer;
  ConvAlgorithm algorithm;
  Activation activation;
};

// Gives output 0 its shape, which the input `residual` must have too.
Status SetConvResult(InferContext& c, const Shape& y, int residual);

// PackedConvBlock has the attributes of a PackedConv under each of these prefixes.
inline constexpr std::array<std::string_view, 3> kBlockStages = {"expand_", "depthwise_",
                                                                 "project_"};

}  // namespace openatc
