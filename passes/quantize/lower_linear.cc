// Puts a Linear on the integer kernel, or on the one for narrow weights.
#include "kernels/gemm/block_gemm.h"
#include "opp/fused_activation.h"
#include "opp/matmul/int_linear.h"
#include "opp/quantize/byte_types.h"
#include "passes/movement/sources.h"
#include "passes/quantize/quantized_matrix.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// An input as IntLinear takes it.
struct IntInput {
  Value* x;
  Value* scale = nullptr;
  Value* zero_point = nullptr;
};

// The bytes that `x` was dequantised from, in its shape.
std::optional<IntInput> BytesBehind(Value* x, Rewriter& rw) {
  SmallVector<const Node*> views;
  for (; views.size() < kMaxLookBack && ViewSource(x) != nullptr; x = ViewSource(x)) {
    views.push_back(x->producer());
  }
  const Node* node = x->ProducerIf("DequantizeLinear");
  if (node == nullptr || !kByteTypes.Has(node->input(0)->dtype()) ||
      node->input(1)->shape().NumElements() != 1 || node->input(1)->dtype() != DType::kF32) {
    return std::nullopt;
  }
  Value* bytes = node->input(0);
  for (const Node* view : llvm::reverse(views)) {
    bytes = rw.Op(view->op(), {bytes, view->input(1)}, view->attrs);
  }
  return IntInput{bytes, node->input(1), node->input(2)};
}

Value* OptionalConstant(const Tensor& tensor, Rewriter& rw) {
  return tensor.defined() ? rw.Constant(tensor) : nullptr;
}

Match ReplaceLinear(Node& linear, std::string_view op, Value* x, const Tensor& weights,
                    ArrayRef<Value*> further_inputs, Attributes attrs, Rewriter& rw) {
  std::vector<Value*> inputs = {x, rw.Constant(weights), linear.input(kLinearBias),
                                linear.input(kLinearResidual)};
  inputs.insert(inputs.end(), further_inputs.begin(), further_inputs.end());
  if (HasFusedActivation(linear.attrs)) SetFusedActivation(attrs, *FusedActivationOf(linear.attrs));
  return rw.Replace(linear, rw.Op(op, inputs, std::move(attrs)));
}

Match ToIntLinear(Node& linear, const IntInput& input, const QuantizedMatrix& matrix,
                  Rewriter& rw) {
  const Result<IntWeights> weights = PackIntWeights(matrix);
  if (!weights.ok()) return rw.Replace(linear, rw.Fail(weights.status()));
  return ReplaceLinear(linear, "IntLinear", input.x, weights->packed,
                       {rw.Constant(weights->scales), rw.Constant(weights->sums),
                        OptionalConstant(weights->zero_points, rw), input.scale, input.zero_point},
                       {{"depth", matrix.k}}, rw);
}

Match ToBlockLinear(Node& linear, const QuantizedMatrix& matrix, Rewriter& rw) {
  if (matrix.blocks() > 1 && matrix.block_size % BlockMatrix::kBlockStep != 0) {
    return rw.Skip("the blocks do not hold whole words");
  }
  const Result<BlockWeights> weights = PackBlockWeights(matrix);
  if (!weights.ok()) return rw.Replace(linear, rw.Fail(weights.status()));
  const bool rounds_rows = linear.attrs.Has("may_round_rows") && !rw.options().strict_math;
  return ReplaceLinear(linear, "BlockLinear", linear.input(kLinearInput), weights->words,
                       {rw.Constant(weights->scales), OptionalConstant(weights->zero_points, rw)},
                       {{"depth", matrix.k},
                        {"columns", matrix.n},
                        {"bits", weights->bits},
                        {"block_size", weights->block_size},
                        {"may_round_rows", rounds_rows ? linear.attrs.Int("may_round_rows") : 0}},
                       rw);
}

// A float input stays float, unless the user has asked for int8.
Match LowerQuantized(Node& linear, Rewriter& rw) {
  const std::optional<QuantizedMatrix> matrix = QuantizedMatrix::Read(linear);
  if (!matrix) return rw.Skip("the weights are not integer levels by column or by block");
  if (matrix->blocks() == 1 && matrix->k <= kMaxIntDepth) {
    Value* x = linear.input(kLinearInput);
    if (const auto bytes = BytesBehind(x, rw)) return ToIntLinear(linear, *bytes, *matrix, rw);
    if (rw.options().PrecisionOf(linear) == Precision::kInt8) {
      return ToIntLinear(linear, {x}, *matrix, rw);
    }
  }
  return ToBlockLinear(linear, *matrix, rw);
}

Match QuantizeByRows(Node& linear, Rewriter& rw) {
  if (rw.options().PrecisionOf(linear) != Precision::kInt8) return rw.Skip("it is to stay float");
  const Tensor* weights = linear.input(kLinearWeights)->constant();
  if (weights == nullptr || IsPacked(linear.attrs)) return rw.Skip("the weights are not plain");
  const StridedMatrix floats = WeightMatrix(*weights, linear.attrs);
  if (floats.k > kMaxIntDepth) return rw.Skip("the sums could overflow");
  Value* x = linear.input(kLinearInput);
  const std::optional<IntInput> bytes = BytesBehind(x, rw);
  // Rows that are quantised at run time fill their bytes, so without VNNI only smaller weights let
  // their sums run on in 16 bits.
  const int highest = bytes || rw.options().full_range_weights ? 127 : 63;
  const auto matrix = QuantizedMatrix::Quantize(floats, linear.attrs.Float("scale"), highest);
  if (!matrix) return rw.Skip("the weights are empty or not finite");
  return ToIntLinear(linear, bytes.value_or(IntInput{x}), *matrix, rw);
}

const PassRegistration kPass("lower-quantized-linear",
                             Patterns({{"Linear", LowerQuantized}, {"Linear", QuantizeByRows}}));

}  // namespace
}  // namespace openatc
