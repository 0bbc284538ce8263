// Gives integer matrix products the one spelling that QDQ models have, so that they become Linears
// and take in the work around them like any other.
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

bool IsSingle(const Value* value) { return value == nullptr || value->shape().NumElements() == 1; }

bool IsConstantPerColumn(const Value* value, const Dim& columns) {
  if (value->constant() == nullptr) return false;
  return IsSingle(value) ||
         (value->shape()[-1] == columns && value->shape().NumElements() == columns);
}

// A constant with one value for each column.
Value* PerColumn(Value* value, int64_t columns, Rewriter& rw) {
  if (value == nullptr) return nullptr;
  return rw.Op("Expand", {rw.Op("Reshape", {value, rw.Ints({-1})}), rw.Ints({columns})});
}

// Cast(MatMulInteger(a, b)) * (a_scale * b_scale) -> MatMul(Dequantize(a), Dequantize(b)).
template <int kSide>
Match FromScaledSums(Node& mul, Rewriter& rw) {
  const Node* cast = SoleProducer(mul.input(kSide), "Cast");
  const Node* product = cast != nullptr ? SoleProducer(cast->input(0), "MatMulInteger") : nullptr;
  if (product == nullptr || cast->output()->dtype() != DType::kF32) {
    return rw.Skip("the input is not the float form of an unshared integer product");
  }
  const Tensor* weights = product->input(1)->constant();
  if (weights == nullptr || weights->rank() != 2)
    return rw.Skip("the weights are no constant matrix");
  const int64_t columns = weights->dim(1);

  Value* a_scale = nullptr;
  Value* b_scale = mul.input(1 - kSide);
  const int scale_rank = b_scale->shape().rank();
  if (const Node* factors = b_scale->ProducerIf("Mul")) {
    b_scale = factors->input(factors->input(1)->constant() != nullptr ? 1 : 0);
    a_scale = OtherInput(*factors, b_scale);
  }
  Value* b_zero_point = product->input(3);
  if (!IsSingle(a_scale) || !IsSingle(product->input(2)) ||
      !IsConstantPerColumn(b_scale, columns) ||
      (b_zero_point != nullptr && !IsConstantPerColumn(b_zero_point, columns)) ||
      scale_rank > std::max(cast->output()->shape().rank(), 1)) {
    return rw.Skip("the levels are not one for the input and one for each column");
  }
  rw.SetPlace(product->name, product->origin, &mul);
  Value* a = rw.Op("DequantizeLinear",
                   {product->input(0), a_scale != nullptr ? a_scale : rw.Scalar(DType::kF32, 1),
                    product->input(2)});
  Value* b = rw.Op("DequantizeLinear", {product->input(1), PerColumn(b_scale, columns, rw),
                                        PerColumn(b_zero_point, columns, rw)});
  return rw.Replace(mul, rw.Op("MatMul", {a, b}));
}

// A product's bias is added in float, so its quantised form is of no use.
Match FoldBias(Node& user, Rewriter& rw) {
  const bool is_gemm = user.Is("Gemm");
  for (int side = is_gemm ? 2 : 0; side < user.num_inputs(); ++side) {
    const Value* bias = user.input(side);
    const Node* dequantize = bias != nullptr ? bias->ProducerIf("DequantizeLinear") : nullptr;
    if (dequantize == nullptr || bias->shape().rank() != 1) continue;
    if (!is_gemm && user.input(1 - side)->ProducerIf("MatMul") == nullptr) continue;
    std::vector<Tensor> folded = TryFold(*dequantize, SIZE_MAX);
    if (folded.empty()) continue;
    std::vector<Value*> inputs = user.inputs().vec();
    inputs[side] = rw.Constant(std::move(folded[0]));
    return rw.Replace(user, rw.Op(user.op(), inputs, user.attrs));
  }
  return rw.Skip("it adds no quantised bias to a product");
}

const PassRegistration kPass("recognize-integer-products", Patterns({{"Mul", FromScaledSums<0>},
                                                                     {"Mul", FromScaledSums<1>},
                                                                     {"Gemm", FoldBias},
                                                                     {"Add", FoldBias}}));

}  // namespace
}  // namespace openatc
