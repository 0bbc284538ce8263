// One convolution as its attributes and the shape of its weights describe it.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "graph/data/dense_tensor.h"
#include "graph/ir/attribute.h"
#include "kernels/conv/conv.h"
#include "opp/conv/window.h"

namespace openatc {

class ConvLayer {
 public:
  // `attrs` has the window's attributes and `group`. `weights` are shaped as in ONNX.
  static Result<ConvLayer> Read(const Attributes& attrs, const Shape& weights,
                                WindowSpec::Direction direction);

  const Shape& weights() const { return weights_; }
  int64_t groups() const { return groups_; }
  bool IsPointwise() const { return window_.IsPointwise(); }
  Status CheckBias(const Shape& bias) const;
  Result<Shape> Infer(const Shape& x, ImageLayout layout) const;

  // For static weights, and a static input that Infer has accepted.
  ConvShape Place(const Shape& x, ImageLayout layout) const;
  // For static weights: all that packing depends on, over an image of one pixel.
  ConvShape PlaceFilter() const;
  // For static weights, and an input that may have free dims: those take a typical size. Fails if
  // the input does not fit.
  Result<ConvShape> PlaceTypical(const Shape& x, ImageLayout layout) const;

 private:
  WindowSpec window_;
  Shape weights_;
  Dim input_channels_;
  Dim output_channels_;
  int64_t groups_ = 1;
};

// The fast kernels of ConvTranspose multiply float weights by a padding that the model lacks, and
// the depthwise ones skip a padding that it has. Either is harmless only if the weights are finite.
bool HasFiniteWeights(const Tensor& weights);

}  // namespace openatc
