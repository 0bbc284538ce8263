// Mixtures of experts: ONNX's GroupedMatMul, and ONNX Runtime's MoE and QMoE. Routing and
// activations are ordinary operators, and each product is a GroupedLinear.
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/gemm/block_gemm.h"
#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/ml.h"
#include "parser/onnx/ops/panels.h"

namespace openatc {
namespace {

// One layer of all experts. Each value is [expert][output]...
struct Layer {
  Value* weights = nullptr;  // ...[input], as floats or as bytes that hold levels
  Value* bias = nullptr;
  Value* scales = nullptr;       // ...[block]
  Value* zero_points = nullptr;  // ...[block], a byte each
  Attributes attrs = {};
};

Layer SomeOutputs(Builder& b, Layer layer, int64_t first, int64_t end, int64_t step) {
  for (Value** x : {&layer.weights, &layer.bias, &layer.scales, &layer.zero_points}) {
    if (*x == nullptr) continue;
    *x = b.Op("Slice", {*x, b.Ints({first}), b.Ints({end}), b.Ints({1}), b.Ints({step})});
  }
  return layer;
}

// `x` is [token][1 or choice][input]. With `shares`, each token's results are weighted and summed.
Value* Project(Builder& b, Value* x, const Layer& layer, Value* choices, Value* shares = nullptr) {
  const auto in_panels = [&](Value* y) { return y != nullptr ? InPanels(b, y, 1, 3) : nullptr; };
  Value* packed = nullptr;
  if (layer.scales == nullptr) {
    packed = in_panels(Widened(b, layer.weights));
  } else {
    // The levels of an output lie as in words already.
    Value* bytes = PadToMultiple(b, layer.weights, 2, sizeof(int32_t));
    Value* word = b.Ints({sizeof(int32_t)});
    Value* words = RegroupLast(b, bytes, 1, {b.Op("Div", {SizeAlong(b, bytes, 2), word}), word});
    packed = InPanels(b, words, 1, 4);
  }
  Value* bias =
      layer.bias != nullptr ? PadToMultiple(b, Widened(b, layer.bias), 1, kPanelColumns) : nullptr;
  Value* y = b.Op("GroupedLinear",
                  {x, packed, choices, bias, shares, in_panels(Widened(b, layer.scales)),
                   in_panels(layer.zero_points)},
                  layer.attrs);
  return Cut(b, y, -1, b.Ints({0}), SizeAlong(b, layer.weights, 1));
}

Status GroupedMatMul(ImportContext& c) {
  const bool is_by_output = c.TakeInt("transB", 0) != 0;
  RefuseTheRest(c, 4);
  Value* x = c.input(0);
  Value* weights = c.input(1);
  const Dim any = Dim::Unknown();
  const Dim depth = x->shape()[1];
  ExpectDims(c, x, {any, any}, "input");
  ExpectDims(c, weights, is_by_output ? Shape{any, any, depth} : Shape{any, depth, any}, "weights");
  ExpectDims(c, c.input(2), {x->shape()[0], any}, "group_indices");
  if (!is_by_output) weights = c.Op("Transpose", {weights}, {{"perm", Dims{0, 2, 1}}});
  Value* bias = c.optional_input(3);
  ExpectDims(c, bias, weights->shape().DropBack(1), "bias");
  Value* choices = c.Cast(c.input(2), DType::kI64);
  if (x->dtype() != DType::kF64) {
    Value* y = Project(c, Unsqueezed(c, Widened(c, x), {1}), {weights, bias}, choices);
    return c.Return(c.Cast(y, x->dtype()));
  }
  Value* y = c.Op("MatMul", {c.Op("Gather", {weights, choices}), Unsqueezed(c, x, {1, 3})});
  y = c.Op("Squeeze", {y, c.Ints({3})});
  return c.Return(AddIfAny(c, y, bias != nullptr ? c.Op("Gather", {bias, choices}) : nullptr));
}

struct Routes {
  Value* choices;  // [token][choice]
  Value* shares;
};

Value* Picked(Builder& b, Value* by_expert, Value* choices) {
  return b.Op("GatherElements", {by_expert, choices}, {{"axis", 1}});
}

// Phi-MoE's rule: each of the two best experts has its softmax among those that are left, and whose
// scores are within 2% of its own.
Value* SparseMixerShares(Builder& b, Value* logits, Value* choices) {
  const auto number = [&](double value) { return b.Scalar(DType::kF32, value); };
  Value* hidden = number(-std::numeric_limits<double>::infinity());
  Value* experts = CountTo(b, SizeAlong(b, logits, 1));
  std::vector<Value*> shares;
  Value* left = logits;
  for (const int64_t place : {0, 1}) {
    Value* choice = Cut(b, choices, 1, b.Ints({place}), b.Ints({place + 1}));
    Value* best = Picked(b, logits, choice);
    Value* gap =
        b.Op("Div", {b.Op("Sub", {best, logits}), b.Op("Max", {b.Op("Abs", {logits}), best})});
    Value* near = b.Op("Where", {b.Op("Greater", {gap, number(0.02)}), hidden, left});
    shares.push_back(Picked(b, b.Op("Softmax", {near}, {{"axis", -1}}), choice));
    left = b.Op("Where", {b.Op("Equal", {experts, choice}), hidden, left});
  }
  return Join(b, shares, 1);
}

Routes TakeRoutes(ImportContext& c, int64_t experts, Value* given_shares) {
  const int64_t k = c.TakeInt("k", 1);
  const bool normalizes = c.TakeInt("normalize_routing_weights", 0) != 0;
  const bool is_sparse = c.TakeInt("use_sparse_mixer", 0) != 0;
  if (k < 1 || k > experts) {
    c.Fail(Invalid("k is {}, and there are {} experts", k, experts).Fix("choose from 1 to all"));
  }
  if (is_sparse && (k != 2 || normalizes || given_shares != nullptr)) {
    RefuseOption(c, "use_sparse_mixer with router_weights, normalisation or a k other than 2");
  }
  // Searching backwards gives a tie to the later expert, as ONNX Runtime does.
  Value* logits = Widened(c, c.input(1));
  Value* backwards =
      c.Op("Slice", {logits, c.Ints({-1}), c.Ints({INT64_MIN}), c.Ints({1}), c.Ints({-1})});
  const std::vector<Value*> best = c.MultiOp("TopK", {backwards, c.Ints({k})}, 2);
  Value* choices = c.Op("Sub", {c.Int(experts - 1), best[1]});
  if (is_sparse) return {choices, SparseMixerShares(c, logits, choices)};
  if (given_shares != nullptr) {
    Value* shares = Picked(c, Widened(c, given_shares), choices);
    if (!normalizes) return {choices, shares};
    Value* sum = c.Op("ReduceSum", {shares, c.Ints({1})});
    Value* zero = c.Scalar(DType::kF32, 0);
    return {choices, c.Op("Where", {c.Op("Equal", {sum, zero}), zero, c.Op("Div", {shares, sum})})};
  }
  if (normalizes) return {choices, c.Op("Softmax", {best[0]}, {{"axis", -1}})};
  return {choices, Picked(c, c.Op("Softmax", {logits}, {{"axis", -1}}), choices)};
}

// What comes between an expert's two products.
struct Neuron {
  enum class Kind : uint8_t { kRelu, kGelu, kSilu, kIdentity, kRelu2, kSwiGlu, kGeGlu };
  // Where the gates and what they let through are.
  enum class Fusion : uint8_t { kApart, kInterleaved, kInHalves };

  static Result<Neuron> Take(ImportContext& c, bool has_third_layer) {
    ASSIGN_OR_RETURN(const int index,
                     TakeChoice(c, "activation_type",
                                {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"}));
    RefuseUnlessDefault(c, "swiglu_limit_after_activation", 0);
    Neuron neuron{.kind = static_cast<Kind>(index),
                  .alpha = c.TakeFloat("activation_alpha", 1),
                  .beta = c.TakeFloat("activation_beta", 0),
                  .limit = c.TakeFloat("swiglu_limit", std::numeric_limits<float>::infinity())};
    const int64_t fusion = c.TakeInt("swiglu_fusion", 0);
    if (neuron.kind != Kind::kSwiGlu && neuron.kind != Kind::kGeGlu) return neuron;
    if (fusion < 0 || fusion > 2 || (fusion == 0) != has_third_layer) {
      return Invalid("swiglu_fusion is {}, {} fc3", fusion, has_third_layer ? "with" : "without")
          .Fix(
              "use 0 with fc3, or else 1 where fc1 alternates gates and values, and 2 where its "
              "gates come first");
    }
    neuron.fusion = static_cast<Fusion>(fusion);
    return neuron;
  }

  Value* Apply(Builder& b, Value* gate, Value* value) const {
    const auto number = [&](float x) { return b.Scalar(DType::kF32, x); };
    if (kind == Kind::kSwiGlu) {
      if (!std::isinf(limit)) {
        gate = b.Op("Clip", {gate, number(-std::numeric_limits<float>::infinity()), number(limit)});
        value = b.Op("Clip", {value, number(-limit), number(limit)});
      }
      if (beta != 0) value = b.Op("Add", {value, number(beta)});
    }
    gate = Open(b, gate);
    return value != nullptr ? b.Op("Mul", {gate, value}) : gate;
  }

  Value* Open(Builder& b, Value* gate) const {
    if (kind == Kind::kIdentity) return gate;
    if (kind == Kind::kSilu) return b.Op("Swish", {gate});
    if (kind == Kind::kSwiGlu) return b.Op("Swish", {gate}, {{"alpha", alpha}});
    if (kind == Kind::kGelu || kind == Kind::kGeGlu) {
      return b.Op("Gelu", {gate}, {{"approximate", "tanh"}});
    }
    gate = b.Op("Relu", {gate});
    return kind == Kind::kRelu2 ? b.Op("Mul", {gate, gate}) : gate;
  }

  Kind kind = Kind::kRelu;
  Fusion fusion = Fusion::kApart;
  float alpha = 1;
  float beta = 0;
  float limit = 0;
};

struct Sizes {
  int64_t experts;
  int64_t outputs;
  int64_t inputs;
};

// Reads fc1, fc2 or fc3.
using LayerReader = llvm::function_ref<Layer(int number, const Sizes& sizes)>;

// `inner` is the width between the two products.
Status Mixture(ImportContext& c, int64_t hidden, int64_t inner, bool has_third_layer,
               Value* given_shares, LayerReader read) {
  ASSIGN_OR_RETURN(const Neuron neuron, Neuron::Take(c, has_third_layer));
  const int64_t experts = c.input(2)->shape()[0].value();
  Value* x = Widened(c, c.input(0));
  const Dim tokens = x->shape().DropBack(1).NumElements();
  if (ProvablyDiffer(x->shape()[-1], hidden)) {
    return Invalid("the input is {}, but the experts take {} features", x->shape(), hidden)
        .Fix("give each layer's weights as [experts,outputs,inputs]");
  }
  ExpectDims(c, c.input(1), {tokens, experts}, "router_probs");
  ExpectDims(c, given_shares, {tokens, experts}, "router_weights");

  const bool is_fused = neuron.fusion != Neuron::Fusion::kApart;
  Layer gates = read(1, {experts, is_fused ? 2 * inner : inner, hidden});
  std::optional<Layer> values;
  if (neuron.fusion == Neuron::Fusion::kInterleaved) {
    values = SomeOutputs(c, gates, 1, 2 * inner, 2);
    gates = SomeOutputs(c, gates, 0, 2 * inner, 2);
  } else if (is_fused) {
    values = SomeOutputs(c, gates, inner, 2 * inner, 1);
    gates = SomeOutputs(c, gates, 0, inner, 1);
  } else if (has_third_layer) {
    values = read(3, {experts, inner, hidden});
  }

  const Routes routes = TakeRoutes(c, experts, given_shares);
  Value* rows = c.Op("Reshape", {x, c.Ints({-1, 1, hidden})});
  Value* opened = Project(c, rows, gates, routes.choices);
  opened = neuron.Apply(c, opened, values ? Project(c, rows, *values, routes.choices) : nullptr);
  Value* y = Project(c, opened, read(2, {experts, hidden, inner}), routes.choices, routes.shares);
  RefuseTheRest(c, c.num_inputs());
  y = c.Op("Reshape", {y, c.Op("Shape", {x})}, {{"allowzero", 1}});
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

// The dims of the weights of fc2, which give the experts' sizes.
Result<Dims> SecondLayerDims(ImportContext& c, int index) {
  for (const Value* weights : {c.input(2), c.input(index)}) {
    RETURN_IF_ERROR(c.status());
    const Shape& shape = weights->shape();
    if (shape.rank() == 3 && shape.is_static() && shape.NumElements() != 0) continue;
    return Invalid("the experts' weights have shape {}", shape)
        .Fix("give them the fixed, positive sizes [experts,outputs,inputs]");
  }
  return c.input(index)->shape().ToDims();
}

Value* TakeBias(ImportContext& c, int index, int number, const Sizes& sizes) {
  Value* bias = c.optional_input(index);
  ExpectDims(c, bias, {sizes.experts, sizes.outputs}, fmt::format("fc{}_experts_bias", number));
  return bias;
}

Status MoE(ImportContext& c) {
  if (c.num_inputs() > 8) RefuseOption(c, "input 8");
  ASSIGN_OR_RETURN(Dims dims, SecondLayerDims(c, 4));
  const bool has_third_layer = c.optional_input(6) != nullptr;
  if (!has_third_layer) RefuseInput(c, 7, "fc3_experts_bias without its weights");
  // Older files name the last two dims the other way round, for the same order of weights.
  const Dim stated = c.input(0)->shape()[-1];
  const Shape& first = c.input(2)->shape();
  const bool is_misnamed = dims[1] == dims[2] ? first[2] != dims[1] : stated == dims[2];
  if (is_misnamed) std::swap(dims[1], dims[2]);
  return Mixture(c, dims[1], dims[2], has_third_layer, nullptr, [&](int number, const Sizes& s) {
    Value* weights = c.input(2 * number);
    const Dims right{s.experts, s.outputs, s.inputs};
    ExpectDims(c, weights, is_misnamed ? Shape{s.experts, s.inputs, s.outputs} : Shape(right),
               fmt::format("fc{}_experts_weights", number));
    if (is_misnamed) weights = c.Op("Reshape", {weights, c.Ints(right)});
    return Layer{weights, TakeBias(c, (2 * number) + 1, number, s)};
  });
}

// With a `block_size` of 0, each output has one scale.
Layer QuantizedLayer(ImportContext& c, int number, const Sizes& s, int64_t bits,
                     int64_t block_size) {
  const auto name = [&](std::string_view part) { return fmt::format("fc{}_{}", number, part); };
  const auto bytes = [&](int64_t levels) { return DivideUp(levels * bits, 8); };
  const int first = (3 * number) - 1;
  Layer layer{c.input(first), TakeBias(c, first + 2, number, s), c.input(first + 1),
              c.optional_input(10 + number)};
  ExpectDims(c, layer.weights, {s.experts, s.outputs, bytes(s.inputs)}, name("experts_weights"));
  const bool has_blocks = block_size > 0 && layer.scales->shape().rank() != 2;
  if (!has_blocks) block_size = RoundUpTo(s.inputs, BlockMatrix::kBlockStep);
  const int64_t blocks = DivideUp(s.inputs, block_size);
  const Shape outer = has_blocks ? Shape{s.experts, s.outputs} : Shape{s.experts};
  const int64_t last = has_blocks ? blocks : s.outputs;
  ExpectDims(c, layer.scales, outer.Append({last}), name("scales"));
  ExpectDims(c, layer.zero_points, outer.Append({bytes(last)}), name("zero_points"));
  if (layer.zero_points != nullptr && bits == 4) {
    layer.zero_points = Cut(c, SplitNibbles(c, layer.zero_points), -1, c.Ints({0}), c.Ints({last}));
  }
  for (Value** x : {&layer.scales, &layer.zero_points}) {
    if (*x != nullptr) *x = c.Op("Reshape", {*x, c.Ints({s.experts, s.outputs, blocks})});
  }
  layer.attrs = {{"bits", bits}, {"block_size", block_size}};
  return layer;
}

Status QMoE(ImportContext& c) {
  if (const std::string type = c.TakeString("quant_type", "int"); type != "int") {
    RefuseOption(c, fmt::format("the quant_type \"{}\"", type));
  }
  if (c.num_inputs() > 15) RefuseOption(c, "a global or activation scale");
  RETURN_IF_ERROR(c.status());
  const int64_t usual_bits = c.TakeInt("expert_weight_bits", 4);
  Dims bits;
  for (const int number : {1, 2, 3}) {
    bits.push_back(c.TakeInt(fmt::format("fc{}_expert_weight_bits", number), usual_bits));
    if (bits.back() == 4 || bits.back() == 8) continue;
    return Unsupported("the experts' weights have {} bits", bits.back())
        .Fix("quantise them to 4 or 8");
  }
  const int64_t block_size = c.TakeInt("block_size", 0);
  if (block_size < 0 || block_size > INT32_MAX || block_size % BlockMatrix::kBlockStep != 0) {
    return Invalid("block_size is {}", block_size).Fix("use a power of two from 16 on");
  }
  ASSIGN_OR_RETURN(const Dims dims, SecondLayerDims(c, 5));
  // Weights for a GPU's kernels are [expert][input][output], in an order that is their own.
  if (c.TakeInt("weights_prepacked", 0) == 1 || ProvablyDiffer(c.input(0)->shape()[-1], dims[1])) {
    return Unsupported("the weights {} of fc2 are not [experts,{},inputs], or are packed for a GPU",
                       ToString(dims), c.input(0)->shape()[-1])
        .Fix("export the model for the CPU");
  }
  const bool has_third_layer = c.optional_input(8) != nullptr;
  for (const int index : {9, 10, 13}) {
    if (!has_third_layer) RefuseInput(c, index, fmt::format("{} without fc3's weights", index));
  }
  const bool rounds_rows = c.TakeInt("accuracy_level", 0) == 4;
  return Mixture(c, dims[1], dims[2] * 8 / bits[1], has_third_layer, c.optional_input(14),
                 [&](int number, const Sizes& sizes) {
                   Layer layer = QuantizedLayer(c, number, sizes, bits[number - 1], block_size);
                   if (rounds_rows) layer.attrs.Set("rounds_rows", 1);
                   return layer;
                 });
}

const OnnxImporters kOnnxRows({
    {"GroupedMatMul", 29, GroupedMatMul,
     "(input:T weights:T group_indices:Tind bias:T? -> output:T) transB=0",
     "Multiplies each row by the matrices of the groups that it chooses."},
});

const OnnxImporters kRows(
    {
        {"MoE", 1, MoE,
         "(input:T router_probs:T fc1_experts_weights:T fc1_experts_bias:T? fc2_experts_weights:T "
         "fc2_experts_bias:T? fc3_experts_weights:T? fc3_experts_bias:T? -> output:T) "
         "activation_alpha=1.0 activation_beta=0.0 activation_type='relu' k=1 "
         "normalize_routing_weights=0 swiglu_fusion=0 swiglu_limit:Float use_sparse_mixer=0",
         "A mixture of experts, of which each token passes through its best k."},
        {"QMoE", 1, QMoE,
         "(input:T router_probs:T fc1_experts_weights:u8 fc1_scales:T2 fc1_experts_bias:T? "
         "fc2_experts_weights:u8 fc2_scales:T2 fc2_experts_bias:T? fc3_experts_weights:u8? "
         "fc3_scales:T2? fc3_experts_bias:T? fc1_zero_points:u8? fc2_zero_points:u8? "
         "fc3_zero_points:u8? router_weights:T? -> output:T) accuracy_level=0 activation_alpha=1.0 "
         "activation_beta=0.0 activation_type='relu' block_size:Int expert_weight_bits=4 "
         "fc1_expert_weight_bits:Int fc2_expert_weight_bits:Int fc3_expert_weight_bits:Int k=1 "
         "normalize_routing_weights=0 swiglu_fusion=0 swiglu_limit:Float use_sparse_mixer=0",
         "MoE with weights of 4 or 8 bits, scaled by output or by block."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
