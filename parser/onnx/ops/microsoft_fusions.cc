// Importers that take ONNX Runtime's fused operators apart, for our own passes to fuse again.
#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

constexpr float kBertEpsilon = 1e-12F;

// Each returns the result, the mean and the inverse deviation.
using Normalization = std::vector<Value*> (*)(ImportContext& c, Value* x, Value* scale, Value* bias,
                                              int64_t axis, float epsilon);

std::vector<Value*> Centered(ImportContext& c, Value* x, Value* scale, Value* bias, int64_t axis,
                             float epsilon) {
  const Attributes attrs{{"axis", axis}, {"epsilon", epsilon}};
  const std::vector<Value*> inputs{x, CastIfAny(c, scale, x->dtype()),
                                   CastIfAny(c, bias, x->dtype())};
  // The statistics have their own node, which goes away if they are unused.
  std::vector<Value*> results = c.MultiOp("LayerNormalization", inputs, 3, attrs);
  results[0] = c.Op("LayerNormalization", inputs, attrs);
  return results;
}

std::vector<Value*> Simplified(ImportContext& c, Value* x, Value* scale, Value* /*bias*/,
                               int64_t axis, float epsilon) {
  Value* y = c.Op("RMSNormalization", {x, c.Cast(scale, x->dtype())},
                  {{"axis", axis}, {"epsilon", epsilon}});
  Value* end = axis < 0 ? c.Int(0) : c.Op("Size", {c.Op("Shape", {x})});
  Value* axes = c.Op("Range", {c.Int(axis), end, c.Int(1)});
  Value* power = c.Op("ReduceMean", {c.Op("Mul", {x, x}), axes});
  Value* deviation = c.Op("Sqrt", {c.Op("Add", {power, c.Scalar(x->dtype(), epsilon)})});
  Value* inverse = c.Cast(c.Op("Reciprocal", {deviation}), DType::kF32);
  return {y, c.Op("ConstantOfShape", {c.Op("Shape", {inverse})}), inverse};
}

// The result has the type of the scale.
Status SimplifiedLayerNormalization(ImportContext& c) {
  const int64_t axis = c.TakeInt("axis", -1);
  const float epsilon = c.TakeFloat("epsilon", 1e-5F);
  const bool stashes_double = c.TakeInt("stash_type", 1) == static_cast<int64_t>(DType::kF64);
  if (stashes_double && c.num_outputs() > 1) RefuseOption(c, "inv_std_var with stash_type 11");
  RefuseTheRest(c, 2);
  Value* x = stashes_double ? c.Cast(c.input(0), DType::kF64) : Widened(c, c.input(0));
  const auto results = Simplified(c, x, c.input(1), nullptr, axis, epsilon);
  return c.Return({c.Cast(results[0], c.input(1)->dtype()), results[2]});
}

template <Normalization kNormalize>
Status SkipNormalization(ImportContext& c) {
  constexpr int kBias = kNormalize == Centered ? 4 : 3;
  const float epsilon = c.TakeFloat("epsilon", kBertEpsilon);
  RefuseTheRest(c, kBias + 1);
  const DType dtype = c.input(0)->dtype();
  // The bias comes first, next to the product that it belongs to.
  Value* x = Widened(c, c.input(0));
  x = AddIfAny(c, x, Widened(c, c.optional_input(kBias)));
  Value* sum = c.Op("Add", {x, Widened(c, c.input(1))});
  const auto results = kNormalize(c, sum, c.input(2), c.optional_input(3), -1, epsilon);
  return c.Return({c.Cast(results[0], dtype), results[1], results[2], c.Cast(sum, dtype)});
}

// Unlike in Gather, a negative index is out of range.
Value* Embed(Builder& b, Value* table, Value* ids) {
  if (ids->dtype() == DType::kI32) ids = b.Cast(b.Cast(ids, DType::kU32), DType::kI64);
  return Widened(b, b.Op("Gather", {table, ids}));
}

// The number of tokens that the mask of each sequence keeps.
Value* MaskIndex(Builder& b, Value* ids, Value* mask) {
  if (mask == nullptr) return b.Op("Expand", {b.Scalar(DType::kI32, 0), SizeAlong(b, ids, 0)});
  Value* kept = b.Cast(b.Op("Equal", {mask, b.Scalar(mask->dtype(), 1)}), DType::kI32);
  return b.Op("ReduceSum", {kept, b.Ints({1})}, {{"keepdims", 0}});
}

// The words, their positions and their segments, whose tables are the inputs 2, 3 and 4.
Value* SumOfEmbeddings(ImportContext& c, Value* positions,
                       llvm::function_ref<Value*(int table, Value* ids)> embed) {
  Value* ids = c.input(0);
  ExpectDims(c, ids, Shape::OfRank(2), "input_ids");
  if (positions == nullptr) positions = CountTo(c, SizeAlong(c, ids, 1));
  Value* sum = c.Op("Add", {embed(2, ids), embed(3, positions)});
  return c.optional_input(1) != nullptr ? c.Op("Add", {sum, embed(4, c.input(1))}) : sum;
}

Status EmbedLayerNormalization(ImportContext& c) {
  const float epsilon = c.TakeFloat("epsilon", kBertEpsilon);
  c.attrs.Erase("mask_index_type");  // It repeats whether the node names that output.
  RefuseTheRest(c, 9);
  Value* sum = SumOfEmbeddings(
      c, c.optional_input(8), [&](int table, Value* ids) { return Embed(c, c.input(table), ids); });
  Value* y = Centered(c, sum, c.input(5), c.input(6), -1, epsilon)[0];
  const DType dtype = c.input(2)->dtype();
  return c.Return(
      {c.Cast(y, dtype), MaskIndex(c, c.input(0), c.optional_input(7)), c.Cast(sum, dtype)});
}

// The tables stay in bytes: only the rows that a run picks are dequantised.
Status QEmbedLayerNormalization(ImportContext& c) {
  const float epsilon = c.TakeFloat("epsilon", kBertEpsilon);
  RefuseTheRest(c, 18);
  const auto dequantized = [&](int input, Value* levels) {
    const auto single = [&](int index) { return c.Op("Reshape", {c.input(index), c.Ints({})}); };
    return c.Op("DequantizeLinear", {levels, single(input + 6), single(input + 11)});
  };
  Value* sum = SumOfEmbeddings(c, /*positions=*/nullptr, [&](int table, Value* ids) {
    return dequantized(table, Embed(c, c.input(table), ids));
  });
  Value* y =
      Centered(c, sum, dequantized(5, c.input(5)), dequantized(6, c.input(6)), -1, epsilon)[0];
  return c.Return({y, MaskIndex(c, c.input(0), c.optional_input(7))});
}

Status BiasedGelu(ImportContext& c, Value* bias, const char* approximation) {
  Value* x = Widened(c, c.input(0));
  x = AddIfAny(c, x, Widened(c, bias));
  Value* y = c.Op("Gelu", {x}, {{"approximate", approximation}});
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

Status Gelu(ImportContext& c) {
  RefuseTheRest(c, 1);
  return Direct(c);
}

Status BiasGelu(ImportContext& c) {
  RefuseTheRest(c, 2);
  return BiasedGelu(c, c.input(1), "none");
}

Status FastGelu(ImportContext& c) {
  RefuseTheRest(c, 2);
  return BiasedGelu(c, c.optional_input(1), "tanh");
}

Status QuickGelu(ImportContext& c) {
  c.attrs.Set("alpha", c.TakeFloat("alpha", 1.702F));
  return c.Emit("Swish", c.inputs);
}

// An operand of FusedMatMul. transBatch moves its first axis behind the batch axes.
Value* TakeOperand(ImportContext& c, int input, std::string_view letter) {
  Value* x = Widened(c, c.input(input));
  const bool swaps = c.TakeInt(fmt::format("trans{}", letter), 0) != 0;
  const bool rotates = c.TakeInt(fmt::format("transBatch{}", letter), 0) != 0;
  const int rank = x->shape().rank();
  if (!swaps && !rotates) return x;
  if (rank < 0) {
    return c.Fail(Unsupported("transposing {} needs its rank", letter)
                      .Fix("give the inputs' shapes with --input_shape"));
  }
  if (rank < 2) return x;
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (rotates) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (swaps) std::swap(order[rank - 2], order[rank - 1]);
  return c.Op("Transpose", {x}, {{"perm", order}});
}

Status FusedMatMul(ImportContext& c) {
  Value* y = c.Op("MatMul", {TakeOperand(c, 0, "A"), TakeOperand(c, 1, "B")});
  if (const float alpha = c.TakeFloat("alpha", 1); alpha != 1) {
    y = c.Op("Mul", {y, c.Scalar(y->dtype(), alpha)});
  }
  RefuseTheRest(c, 2);
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

Value* Activated(ImportContext& c, Value* x, const std::string& activation,
                 const Attributes& parameters) {
  constexpr std::string_view kOperators[] = {
      "Elu",      "HardSigmoid", "HardSwish", "LeakyRelu", "Relu",           "Selu",
      "Softplus", "Softsign",    "Sigmoid",   "Tanh",      "ThresholdedRelu"};
  if (activation.empty()) return x;
  if (std::count(std::begin(kOperators), std::end(kOperators), activation) == 0) {
    RefuseOption(c, fmt::format("the activation \"{}\"", activation));
  }
  return c.Op(activation, {x}, parameters);
}

Status FusedGemm(ImportContext& c) {
  const std::string activation = c.TakeString("activation", "");
  Attributes parameters;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    const auto value = c.Take(fmt::format("activation_{}", name), AttrKind::kFloat);
    if (value) parameters.Set(name, *value);
  }
  return c.Return(Activated(c, c.Op("Gemm", c.inputs, c.attrs), activation, parameters));
}

Status FusedConv(ImportContext& c) {
  const std::string activation = c.TakeString("activation", "");
  const Attribute list =
      c.Take("activation_params", AttrKind::kListFloat).value_or(std::vector<float>());
  const ArrayRef<float> values = list.Floats();
  Value* y =
      c.Op("Conv", {c.input(0), c.input(1), c.optional_input(2)}, std::exchange(c.attrs, {}));
  RefuseTheRest(c, 4);
  y = AddIfAny(c, y, c.optional_input(3));
  if (activation == "Clip") {
    if (values.size() != 2)
      return Invalid("Clip needs two activation_params").Fix("give its bounds");
    return c.Emit("Clip", {y, c.Scalar(y->dtype(), values[0]), c.Scalar(y->dtype(), values[1])});
  }
  Attributes parameters;
  if (activation == "LeakyRelu" || activation == "HardSigmoid") {
    if (!values.empty()) parameters.Set("alpha", values[0]);
    if (values.size() > 1) parameters.Set("beta", values[1]);
  } else if (!values.empty()) {
    RefuseOption(c, fmt::format("activation_params for \"{}\"", activation));
  }
  return c.Return(Activated(c, y, activation, parameters));
}

// ONNX Runtime puts this one into ONNX's own domain.
constexpr OnnxImporter kSimplified = {"SimplifiedLayerNormalization", 1,
                                      SimplifiedLayerNormalization,
                                      "RMSNormalization(X:T scale:V -> Y:V inv_std_var:U?)",
                                      "ONNX Runtime's name for RMSNormalization."};
const OnnxImporters kOnnxDomainRows({kSimplified});

const OnnxImporters kRows(
    {
        {"BiasGelu", 1, BiasGelu, "(A:T B:T -> C:T)", "The exact Gelu of the input plus a bias."},
        {"EmbedLayerNormalization", 1, EmbedLayerNormalization,
         "(input_ids:i32 segment_ids:i32? word_embedding:T position_embedding:T "
         "segment_embedding:T? gamma:T beta:T mask:i32? position_ids:i32? -> output:T "
         "mask_index:i32? embedding_sum:T?) epsilon=1.0e-12 mask_index_type:Int",
         "LayerNormalization of summed word, position and segment embeddings."},
        {"FastGelu", 1, FastGelu, "(X:T bias:T? -> Y:T)",
         "Gelu by tanh, of the input plus an optional bias."},
        {"FusedConv", 1, FusedConv,
         "Conv(X:T W:T B:T? Z:T? -> Y:T) activation:String activation_params:ListFloat",
         "Conv, an optional sum, and an activation."},
        {"FusedGemm", 1, FusedGemm,
         "Gemm() activation:String activation_alpha:Float activation_beta:Float "
         "activation_gamma:Float",
         "Gemm and an activation."},
        {"FusedMatMul", 1, FusedMatMul,
         "(A:T B:T -> Y:T) alpha=1.0 transA=0 transB=0 transBatchA=0 transBatchB=0",
         "A scaled MatMul whose operands may be transposed first."},
        {"Gelu", 1, Gelu, "(X:T -> Y:T)", "The exact Gelu."},
        {"QEmbedLayerNormalization", 1, QEmbedLayerNormalization,
         "(input_ids:i32 segment_ids:i32? word_embedding_quant:T position_embedding_quant:T "
         "segment_embedding:T? gamma_quant:T beta_quant:T mask:i32? word_embedding_scale:f32 "
         "position_embedding_scale:f32 segment_embedding_scale:f32? gamma_scale:f32 beta_scale:f32 "
         "word_embedding_zero_point:T position_embedding_zero_point:T "
         "segment_embedding_zero_point:T? gamma_zero_point:T beta_zero_point:T -> "
         "layernorm_out:f32 mask_index_out:i32) epsilon=1.0e-12",
         "EmbedLayerNormalization with 8-bit tables."},
        {"QuickGelu", 1, QuickGelu, "(X:T -> Y:T) alpha=1.702", "x * sigmoid(alpha * x)."},
        kSimplified,
        {"SkipLayerNormalization", 1, SkipNormalization<Centered>,
         "(input:T skip:T gamma:T beta:T? bias:T? -> output:T mean:f32? inv_std_var:f32? "
         "input_skip_bias_sum:T?) epsilon=1.0e-12",
         "LayerNormalization of the input plus a skip and a bias."},
        {"SkipSimplifiedLayerNormalization", 1, SkipNormalization<Simplified>,
         "(input:T skip:T gamma:T bias:T? -> output:T mean:f32? inv_std_var:f32? "
         "input_skip_bias_sum:T?) epsilon=1.0e-12",
         "RMSNormalization of the input plus a skip and a bias."},
        {"TransposeMatMul", 1, FusedMatMul, "(A:T B:T -> Y:T) alpha=1.0 transA=0 transB=0",
         "The former name of FusedMatMul."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
