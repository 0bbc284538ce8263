// Turns a convolution of dequantised operands into an integer one, whose sums are then rescaled.
// Later passes pack it, and move the rescaling into its epilogue.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "passes/conv/pack_int_conv.h"
#include "passes/quantize/byte_tensors.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

bool ScalesByOutputChannel(const Node& weights) {
  if (weights.input(1)->constant()->size() == 1) return true;
  const int64_t axis = weights.attrs.Int("axis");
  return weights.attrs.Int("block_size") == 0 &&
         (axis == 0 || axis == -weights.input(0)->shape().rank());
}

// Whether no input can take a sum beyond 32 bits, where it would wrap and a float would not.
bool SumsFit(const Tensor& weights, const Tensor* zero_points) {
  constexpr int64_t kMaxTotal = std::numeric_limits<int32_t>::max() / kHighestLevel;
  const int64_t depth = weights.size() / weights.dim(0);
  if (depth * kHighestLevel <= kMaxTotal) return true;
  for (int64_t i = 0; i < weights.dim(0); ++i) {
    const int64_t zero = zero_points != nullptr ? zero_points->IntAt(i % zero_points->size()) : 0;
    int64_t total = 0;
    for (int64_t j = 0; j < depth; ++j) total += std::abs(weights.IntAt((i * depth) + j) - zero);
    if (total > kMaxTotal) return false;
  }
  return true;
}

// Shapes a value for each output channel so that it broadcasts against the result.
Value* ByChannel(Value* vector, int rank, Rewriter& rw) {
  Dims dims(rank - 1, 1);
  dims[0] = -1;
  return rw.Op("Reshape", {vector, rw.Ints(dims)});
}

Match LowerConv(Node& conv, Rewriter& rw) {
  const std::optional<Dequantized> x = Dequantized::Of(conv.input(0));
  if (!x) return rw.Skip("the input is not dequantised by a single constant scale");
  if (!x->bytes->shape().has_rank()) return rw.Skip("the input's rank is not known");
  const Node* w = DequantizerOfConstants(conv.input(1));
  if (w == nullptr || !IsBytes(w->input(0)->dtype()) || w->input(0)->constant()->size() == 0) {
    return rw.Skip("the weights are not constant bytes");
  }
  if (!ScalesByOutputChannel(*w)) return rw.Skip("a filter has several scales");
  const Tensor& weights = *w->input(0)->constant();
  if (!SumsFit(weights, w->input(2) != nullptr ? w->input(2)->constant() : nullptr)) {
    return rw.Skip("a sum could overflow");
  }

  Value* sums = rw.Op(
      "ConvInteger",
      {x->Unsigned(rw), w->input(0), rw.Scalar(DType::kU8, x->levels.zero_point), w->input(2)},
      conv.attrs);
  Value* scales =
      rw.Op("Mul", {rw.Cast(w->input(1), DType::kF32), rw.Scalar(DType::kF32, x->levels.scale)});
  Value* y = rw.Op("Mul", {rw.Cast(sums, DType::kF32), ByChannel(scales, weights.rank(), rw)});
  if (conv.input(2) == nullptr) return rw.Replace(conv, y);
  Value* bias = ByChannel(conv.input(2), weights.rank(), rw);
  return rw.Replace(conv, rw.Op("Add", {y, bias}));
}

Match UnsignInput(Node& conv, Rewriter& rw) {
  if (conv.input(0)->dtype() != DType::kI8) return rw.Skip("the input is unsigned");
  if (!HasConstantFilter(conv)) return rw.Skip("the weights are not constant");
  Value* zero_point = conv.input(2) != nullptr ? conv.input(2) : rw.Scalar(DType::kI8, 0);
  Value* x = FlipSign(rw, conv.input(0));
  return rw.Replace(
      conv, rw.Op("ConvInteger", {x, conv.input(1), FlipSign(rw, zero_point), conv.input(3)},
                  conv.attrs));
}

const PassRegistration kPass("lower-quantized-conv", Patterns({
                                                         {"Conv", LowerConv},
                                                         {"ConvInteger", UnsignInput},
                                                     }));

}  // namespace
}  // namespace openatc
