// Gives a PackedIntConv the work of the nodes after it. Its parameters are rewritten by ordinary
// nodes, which fold where they are constant.
#include <algorithm>
#include <vector>

#include "opp/quantize/level_attrs.h"
#include "opp/quantize/packed_int_conv.h"
#include "passes/activation_match.h"
#include "passes/exact_sums.h"
#include "passes/quantize/byte_tensors.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

using In = IntConvInput;
using Kind = IntConvEpilogue::Kind;

constexpr std::string_view kNoConv = "the input is no integer convolution with this use alone";

// A convolution that is about to grow.
struct Growing {
  static std::optional<Growing> Of(const Value* value) {
    const Node* conv = value->ProducerIf("PackedIntConv");
    if (conv == nullptr || !value->HasOneUse()) return std::nullopt;
    const Result<IntConvEpilogue> epilogue = IntConvEpilogueOf(conv->attrs);
    if (!epilogue.ok()) return std::nullopt;
    Growing growing{conv, conv->inputs().vec(), *epilogue};
    growing.inputs.resize(In::kCount);
    return growing;
  }

  int64_t channels() const { return node->attrs.Ints("weight_shape")[0]; }
  // Whether it ends by quantising to `epilogue.sum.y`.
  bool is_full() const {
    return inputs[In::kResidual] != nullptr || epilogue.kind == Kind::kActivated;
  }

  bool HasBias() const {
    const Tensor* bias = inputs[In::kBias]->constant();
    return bias == nullptr || llvm::any_of(bias->values<float>(), [](float b) { return b != 0; });
  }

  bool UndoesBias(std::string_view op, const Tensor* addend) const {
    const Tensor* bias = inputs[In::kBias]->constant();
    for (int64_t i = 0; bias != nullptr && addend != nullptr && i < bias->size(); ++i) {
      const double value = addend->DoubleAt(i % addend->size());
      if (UndoesOffset(bias->DoubleAt(i), bias->DoubleAt(i) + (op == "Add" ? value : -value)))
        return true;
    }
    return false;
  }

  // Whether `sums * scales + bias` can take in this step and stay as exact as the model is.
  bool StaysExact(std::string_view op, const Tensor* operand) const {
    const Tensor* scales = inputs[In::kScales]->constant();
    if (scales != nullptr && !AreCoarseScales(*scales)) return true;
    if (op == "Add" || op == "Sub") return !HasBias();
    if (operand != nullptr && ArePowersOfTwo(*operand)) return true;
    return op == "Mul" && !HasBias() && scales != nullptr && ArePowersOfTwo(*scales);
  }

  void Apply(Rewriter& rw, std::string_view op, int input, Value* operand) {
    inputs[input] = rw.Op(op, {inputs[input], operand});
  }

  // Takes the place of `root`.
  Match Replace(Node& root, Rewriter& rw) const {
    Attributes attrs = node->attrs;
    SetIntConvEpilogue(attrs, epilogue);
    rw.SetPlace(node->name, node->origin, &root);
    return rw.Replace(root, rw.Op("PackedIntConv", inputs, attrs));
  }

  const Node* node;
  std::vector<Value*> inputs;
  IntConvEpilogue epilogue;
};

Match FuseCast(Node& cast, Rewriter& rw) {
  std::optional<Growing> conv = Growing::Of(cast.input(0));
  if (!conv) return rw.Skip(kNoConv);
  if (conv->epilogue.kind != Kind::kSums || cast.output()->dtype() != DType::kF32) {
    return rw.Skip("the cast is not from sums to f32");
  }
  const auto filled = [&](float value) {
    return rw.Constant(
        Tensor::Of<float>({conv->channels()}, std::vector<float>(conv->channels(), value)));
  };
  conv->inputs[In::kScales] = filled(1);
  conv->inputs[In::kBias] = filled(0);
  conv->epilogue.kind = Kind::kFloats;
  return conv->Replace(cast, rw);
}

bool IsPerChannel(const Shape& operand, const Growing& conv) {
  if (!operand.is_static() || operand.rank() > conv.node->output()->shape().rank()) return false;
  const Dim size = operand.NumElements();
  return size == 1 || (size == conv.channels() && operand[-1] == size);
}

template <int kSide>
Match FuseArithmetic(Node& node, Rewriter& rw) {
  std::optional<Growing> conv = Growing::Of(node.input(kSide));
  if (!conv) return rw.Skip(kNoConv);
  const IntConvEpilogue& epilogue = conv->epilogue;
  const bool scales = node.Is("Mul") || node.Is("Div");
  if (epilogue.kind == Kind::kSums ? scales : node.output()->dtype() != DType::kF32) {
    return rw.Skip("the arithmetic is on integers");
  }
  if (epilogue.low != IntConvEpilogue().low || epilogue.high != IntConvEpilogue().high) {
    return rw.Skip("the result is clamped");
  }
  if (!IsPerChannel(node.input(1 - kSide)->shape(), *conv)) {
    return rw.Skip("the other input is not one number for each channel");
  }
  const bool is_integer = epilogue.kind == Kind::kSums;
  const Tensor* known = node.input(1 - kSide)->constant();
  if (!is_integer && !conv->StaysExact(node.op(), known)) return rw.Skip(kExactSums);
  if (!is_integer && !scales && conv->UndoesBias(node.op(), known)) return rw.Skip(kUndoesOffset);
  Value* operand = rw.Op("Reshape", {node.input(1 - kSide), rw.Ints({-1})});
  if (scales) conv->Apply(rw, node.op(), In::kScales, operand);
  if (!scales || conv->HasBias()) {
    conv->Apply(rw, node.op(), is_integer ? In::kOffsets : In::kBias, operand);
  }
  return conv->Replace(node, rw);
}

Match FuseBounds(Node& node, Rewriter& rw) {
  const std::optional<Bounds> bounds = Bounds::Of(node);
  if (!bounds) return rw.Skip("the bounds are not constant floats");
  std::optional<Growing> conv = Growing::Of(node.input(0));
  if (!conv) return rw.Skip(kNoConv);
  for (float* bound : {&conv->epilogue.low, &conv->epilogue.high}) {
    *bound = std::clamp(*bound, bounds->low, bounds->high);
  }
  return conv->Replace(node, rw);
}

Match FuseQuantize(Node& quantize, Rewriter& rw) {
  const std::optional<Quantized> y = Quantized::By(quantize);
  if (!y) return rw.Skip("there is no single constant scale to unsigned bytes");
  std::optional<Growing> conv = Growing::Of(y->real);
  if (!conv) return rw.Skip(kNoConv);
  const Tensor* scale = quantize.input(1)->constant();
  // A tie is exact only if the divisor is coarse too.
  if (AreCoarseScales(*scale) && !conv->StaysExact("Div", scale)) return rw.Skip(kExactSums);
  for (const int input : {In::kScales, In::kBias}) {
    conv->Apply(rw, "Div", input, rw.Scalar(DType::kF32, y->levels.scale));
  }
  for (float* bound : {&conv->epilogue.low, &conv->epilogue.high}) {
    *bound = static_cast<float>(LevelOf(*bound, y->levels) - y->levels.zero_point);
  }
  conv->epilogue.kind = Kind::kLevels;
  conv->epilogue.sum.a.zero_point = y->levels.zero_point;
  return conv->Replace(quantize, rw);
}

Match FuseActivation(Node& quantize, Rewriter& rw) {
  const std::optional<Quantized> y = Quantized::By(quantize);
  const Node* node = y && y->real->HasOneUse() ? y->real->producer() : nullptr;
  const std::optional<Activation> activation = node != nullptr ? ActivationOf(*node) : std::nullopt;
  if (!y || !activation) return rw.Skip("the input is no activation with this use alone");
  std::optional<Growing> conv = Growing::Of(node->input(0));
  if (!conv) return rw.Skip(kNoConv);
  conv->epilogue.kind = Kind::kActivated;
  conv->epilogue.activation = *activation;
  conv->epilogue.sum.y = y->levels;
  return conv->Replace(quantize, rw);
}

// The model rounds the convolution's result before the sum, and so does the epilogue.
template <int kSide>
Match FuseQuantizedAdd(Node& add, Rewriter& rw) {
  std::optional<Growing> conv = Growing::Of(add.input(kSide));
  if (!conv) return rw.Skip(kNoConv);
  if (conv->is_full()) return rw.Skip("the convolution has a residual or an activation");
  if (add.input(0)->shape() != add.input(1)->shape()) return rw.Skip("the sum may broadcast");
  Result<BinaryQuantization> sum = BinaryLevelsOf(add.attrs);
  if (sum.ok() && kSide == 1) std::swap(sum->a, sum->b);
  if (!sum.ok() || sum->a.zero_point != conv->epilogue.sum.a.zero_point) {
    return rw.Skip("the sum reads the result with another zero point");
  }
  conv->epilogue.sum = *sum;
  conv->inputs[In::kResidual] = add.input(1 - kSide);
  return conv->Replace(add, rw);
}

// Here the model rounds only the sum.
template <int kSide>
Match FuseFloatAdd(Node& quantize, Rewriter& rw) {
  const std::optional<Quantized> y = Quantized::By(quantize);
  const Node* add = y && y->real->HasOneUse() ? y->real->ProducerIf("Add") : nullptr;
  if (!y || add == nullptr) return rw.Skip("the input is no sum with this use alone");
  std::optional<Growing> conv = Growing::Of(add->input(kSide));
  if (!conv) return rw.Skip(kNoConv);
  const std::optional<Dequantized> residual = Dequantized::Of(add->input(1 - kSide));
  if (!residual) return rw.Skip("the residual is not dequantised by a single constant scale");
  if (add->input(0)->shape() != add->input(1)->shape()) return rw.Skip("the sum may broadcast");
  conv->epilogue.sum = {.b = residual->levels, .y = y->levels};
  conv->inputs[In::kResidual] = residual->Unsigned(rw);
  return conv->Replace(quantize, rw);
}

// A Relu or Clip between equal scales has become a table that only clamps.
Match FuseClampingTable(Node& map, Rewriter& rw) {
  std::optional<Growing> conv = Growing::Of(map.input(0));
  if (!conv) return rw.Skip(kNoConv);
  const Tensor& table = map.attrs.Get("table").AsTensor();
  const auto* entries = table.raw<uint8_t>();
  bool clamps = table.dtype() == DType::kU8 && entries[0] <= entries[kHighestLevel];
  for (int i = 0; clamps && i <= kHighestLevel; ++i) {
    clamps = entries[i] == std::clamp<int>(i, entries[0], entries[kHighestLevel]);
  }
  if (!clamps) return rw.Skip("the table does more than clamp");
  IntConvEpilogue& epilogue = conv->epilogue;
  if (conv->is_full()) {
    for (int32_t* bound : {&epilogue.sum.y.low, &epilogue.sum.y.high}) *bound = entries[*bound];
  } else {
    const int32_t zero_point = epilogue.sum.a.zero_point;
    for (float* bound : {&epilogue.low, &epilogue.high}) {
      *bound = static_cast<float>(entries[static_cast<int>(*bound) + zero_point] - zero_point);
    }
  }
  return conv->Replace(map, rw);
}

const PassRegistration kPass("fuse-int-conv-epilogue", Patterns({
                                                           {"Cast", FuseCast},
                                                           {"Add", FuseArithmetic<0>},
                                                           {"Add", FuseArithmetic<1>},
                                                           {"Sub", FuseArithmetic<0>},
                                                           {"Mul", FuseArithmetic<0>},
                                                           {"Mul", FuseArithmetic<1>},
                                                           {"Div", FuseArithmetic<0>},
                                                           {"Relu", FuseBounds},
                                                           {"Clip", FuseBounds},
                                                           {"QuantizeLinear", FuseQuantize},
                                                           {"QuantizeLinear", FuseActivation},
                                                           {"QuantizeLinear", FuseFloatAdd<0>},
                                                           {"QuantizeLinear", FuseFloatAdd<1>},
                                                           {"QuantizedAdd", FuseQuantizedAdd<0>},
                                                           {"QuantizedAdd", FuseQuantizedAdd<1>},
                                                           {"MapBytes", FuseClampingTable},
                                                       }));

}  // namespace
}  // namespace openatc
