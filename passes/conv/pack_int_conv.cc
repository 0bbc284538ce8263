#include "passes/conv/pack_int_conv.h"

#include <vector>

#include "kernels/int/int_conv.h"
#include "opp/conv/conv_layer.h"

namespace openatc {
namespace {

Result<Value*> Pack(Builder& b, const Node& conv, Value* x) {
  Tensor weights = *conv.input(1)->constant();
  ASSIGN_OR_RETURN(const ConvLayer layer, ConvLayer::Read(conv.attrs, Shape(weights.dims()),
                                                          WindowSpec::Direction::kForward));
  const int64_t outputs = weights.dim(0);
  std::vector<int32_t> zero_points(outputs);
  if (conv.input(3) != nullptr) {
    const Tensor& given = *conv.input(3)->constant();
    for (int64_t i = 0; i < outputs; ++i) {
      zero_points[i] = static_cast<int32_t>(given.IntAt(i % given.size()));
    }
  }
  if (weights.dtype() == DType::kU8) {
    weights = Tensor::Copy(DType::kI8, weights.dims(), weights.raw());
    for (uint8_t& weight : MutableArrayRef<uint8_t>(weights.raw<uint8_t>(), weights.size())) {
      weight ^= kSignBit;
    }
    for (int32_t& zero_point : zero_points) zero_point -= kSignBit;
  }

  const ConvShape filter = layer.PlaceFilter();
  ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(DType::kI8, {PackedIntConvSize(filter)}));
  std::vector<int32_t> sums(outputs);
  PackIntConvWeights(filter, weights.data<int8_t>(), zero_points.data(), packed.data<int8_t>(),
                     sums.data());

  // These fold, unless the input's zero point is computed in the run.
  Value* padding = conv.input(2) != nullptr ? b.Op("Reshape", {conv.input(2), b.Ints({})})
                                            : b.Scalar(DType::kU8, 0);
  Value* offsets = b.Op("Mul", {b.Constant(Tensor::Of<int32_t>({outputs}, sums)),
                                b.Op("Neg", {b.Cast(padding, DType::kI32)})});
  const bool is_symmetric = llvm::all_of(zero_points, [](int32_t zero) { return zero == 0; });
  Attributes attrs = conv.attrs;
  attrs.Set("weight_shape", weights.dims());
  return b.Op("PackedIntConv",
              {x, b.Constant(packed), padding, offsets,
               is_symmetric ? nullptr : b.Constant(Tensor::Of<int32_t>({outputs}, zero_points))},
              attrs);
}

}  // namespace

bool HasConstantFilter(const Node& conv) {
  const Tensor* weights = conv.input(1)->constant();
  return weights != nullptr && weights->size() > 0 && conv.input(0)->shape().has_rank() &&
         (conv.input(3) == nullptr || conv.input(3)->constant() != nullptr);
}

Value* AddPackedIntConv(Builder& b, const Node& conv, Value* x) {
  const Result<Value*> sums = Pack(b, conv, x);
  return sums.ok() ? *sums : b.Fail(sums.status());
}

}  // namespace openatc
