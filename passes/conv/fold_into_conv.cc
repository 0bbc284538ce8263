// Moves what surrounds a convolution into its weights, bias and padding.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "passes/exact_sums.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// A convolution's new bias, and the factor of its weights, for each output channel.
struct ChannelMap {
  std::vector<double> scale;
  std::vector<float> bias;
};

bool IsFloatConstant(const Value* value) {
  return value->constant() != nullptr && value->dtype() == DType::kF32;
}

// The convolution that makes `value`, if its weights and bias are known.
Node* ConstantConvOf(const Value* value) {
  Node* conv = value->ProducerIf("Conv");
  if (conv == nullptr) conv = value->ProducerIf("ConvTranspose");
  if (conv == nullptr || !IsFloatConstant(conv->input(1)) ||
      conv->input(1)->constant()->size() == 0) {
    return nullptr;
  }
  return conv->input(2) == nullptr || IsFloatConstant(conv->input(2)) ? conv : nullptr;
}

int64_t OutputChannels(const Node& conv) {
  const Tensor& weights = *conv.input(1)->constant();
  return conv.Is("Conv") ? weights.dim(0) : weights.dim(1) * conv.attrs.Int("group");
}

float BiasOf(const Node& conv, int64_t channel) {
  return conv.input(2) != nullptr ? conv.input(2)->constant()->data<float>()[channel] : 0;
}

// Calls `visit(output channel, first, count)` for each run of weights that belong to one channel.
template <typename Visit>
void ForEachRun(const Node& conv, const Visit& visit) {
  const Tensor& weights = *conv.input(1)->constant();
  const int64_t taps = Product(weights.dims().drop_front(2));
  const int64_t columns = weights.dim(1);
  const int64_t group_rows = weights.dim(0) / conv.attrs.Int("group");
  const bool is_forward = conv.Is("Conv");
  const int64_t run = is_forward ? columns * taps : taps;
  for (int64_t i = 0; i < weights.size() / run; ++i) {
    visit(is_forward ? i : (i / columns / group_rows * columns) + (i % columns), i * run, run);
  }
}

std::vector<WeightGrid> GridsOf(const Node& conv) {
  std::vector<WeightGrid> grids(OutputChannels(conv));
  ForEachRun(conv, [&](int64_t channel, int64_t first, int64_t count) {
    grids[channel].Add(conv.input(1)->constant()->data<float>() + first, count);
  });
  return grids;
}

bool HasCoarseFilter(const Node& conv) {
  return llvm::any_of(GridsOf(conv), std::mem_fn(&WeightGrid::is_coarse));
}

// Filters of zeros count for neither side.
bool HasOnlyCoarseFilters(const Node& conv) {
  const std::vector<WeightGrid> grids = GridsOf(conv);
  return llvm::none_of(grids, std::mem_fn(&WeightGrid::is_fine)) &&
         llvm::any_of(grids, std::mem_fn(&WeightGrid::is_coarse));
}

// Nothing if the products are not all finite.
std::optional<Tensor> ScaledWeights(const Node& conv, const std::vector<double>& scale) {
  const Tensor& weights = *conv.input(1)->constant();
  Tensor scaled = Tensor::Copy(DType::kF32, weights.dims(), weights.raw());
  float* values = scaled.data<float>();
  bool is_finite = true;
  ForEachRun(conv, [&](int64_t channel, int64_t first, int64_t count) {
    const double factor = scale[channel];
    for (int64_t i = first; i < first + count; ++i) {
      values[i] = static_cast<float>(values[i] * factor);
      is_finite &= std::isfinite(values[i]);
    }
  });
  if (!is_finite) return std::nullopt;
  return scaled;
}

Match FoldChannelMap(Node& root, Node& conv, const ChannelMap& map, Rewriter& rw) {
  if (!conv.output()->HasOneUse()) return rw.Skip("the convolution's result is shared");
  Value* weights = conv.input(1);
  if (llvm::any_of(map.scale, [](double factor) { return factor != 1; })) {
    const std::optional<Tensor> scaled = ScaledWeights(conv, map.scale);
    if (!scaled) return rw.Skip("the scaled weights are not finite");
    weights = rw.Constant(*scaled);
  }
  Value* bias = rw.Constant(Tensor::Of<float>({OutputChannels(conv)}, map.bias));
  rw.SetPlace(conv.name, conv.origin, &root);
  return rw.Replace(root, rw.Op(conv.op(), {conv.input(0), weights, bias}, conv.attrs));
}

Match FoldBatchNorm(Node& norm, Rewriter& rw) {
  Node* conv = ConstantConvOf(norm.input(0));
  if (conv == nullptr) return rw.Skip("the input is not a convolution with constant weights");
  if (norm.attrs.Bool("training_mode") || norm.num_outputs() > 1) return rw.Skip("it is training");
  if (!llvm::all_of(norm.inputs().drop_front(), IsFloatConstant)) {
    return rw.Skip("the statistics are not constant");
  }
  if (HasCoarseFilter(*conv)) return rw.Skip(kExactSums);
  const auto parameter = [&](int input, int64_t i) {
    return norm.input(input)->constant()->DoubleAt(i);
  };
  ChannelMap map;
  for (int64_t i = 0; i < OutputChannels(*conv); ++i) {
    map.scale.push_back(parameter(1, i) / std::sqrt(parameter(4, i) + norm.attrs.Float("epsilon")));
    const double centred = BiasOf(*conv, i) - parameter(3, i);
    map.bias.push_back(static_cast<float>((centred * map.scale.back()) + parameter(2, i)));
  }
  return FoldChannelMap(norm, *conv, map, rw);
}

// Whether `operand` broadcasts against the convolution's result along the channels alone.
bool IsPerChannel(const Tensor& operand, const Node& conv) {
  const int rank = conv.output()->shape().rank();
  if (operand.rank() > rank) return false;
  const int channel_axis = operand.rank() - rank + 1;
  return operand.size() == 1 || (channel_axis >= 0 && operand.size() == OutputChannels(conv) &&
                                 operand.dim(channel_axis) == operand.size());
}

bool UnderflowsWeights(double scale) { return scale != 0 && std::fabs(scale) < 0x1p-64; }

Match FoldArithmetic(Node& node, Rewriter& rw) {
  const bool commutes = node.Is("Add") || node.Is("Mul");
  Node* conv = ConstantConvOf(node.input(0));
  if (conv == nullptr && commutes) conv = ConstantConvOf(node.input(1));
  if (conv == nullptr) return rw.Skip("no input is a convolution with constant weights");
  const Tensor* operand = OtherInput(node, conv->output())->constant();
  if (operand == nullptr || !IsPerChannel(*operand, *conv)) {
    return rw.Skip("the other input is not a constant for each channel");
  }
  const bool scales = node.Is("Mul") || node.Is("Div");
  if (!(scales && ArePowersOfTwo(*operand)) && HasCoarseFilter(*conv)) return rw.Skip(kExactSums);
  // The bias takes the model's own step, so that a window of zeros gives the model's own result.
  ChannelMap map;
  for (int64_t i = 0; i < OutputChannels(*conv); ++i) {
    const float bias = BiasOf(*conv, i);
    const float value = operand->data<float>()[i % operand->size()];
    if (scales) {
      map.scale.push_back(commutes ? value : 1.0 / value);
      map.bias.push_back(commutes ? bias * value : bias / value);
      if (UnderflowsWeights(map.scale.back())) return rw.Skip("the scaled weights could vanish");
    } else {
      map.scale.push_back(1);
      map.bias.push_back(commutes ? bias + value : bias - value);
      if (UndoesOffset(bias, map.bias.back())) return rw.Skip(kUndoesOffset);
    }
  }
  return FoldChannelMap(node, *conv, map, rw);
}

// The kernels start from the bias, and large terms that cancel would round it away. A trained layer
// in half floats has some coarse filters by chance, and keeps its bias.
Match AddBiasLast(Node& conv, Rewriter& rw) {
  if (conv.input(2) == nullptr || ConstantConvOf(conv.output()) == nullptr ||
      !conv.output()->shape().has_rank() ||
      llvm::all_of(conv.input(2)->constant()->values<float>(), [](float b) { return b == 0; }) ||
      !HasOnlyCoarseFilters(conv)) {
    return rw.Skip("it adds no bias to sums that are all exact");
  }
  Dims by_channel(conv.input(1)->shape().rank() - 1, 1);
  by_channel[0] = -1;
  Value* sums = rw.Op(conv.op(), {conv.input(0), conv.input(1)}, conv.attrs);
  return rw.Replace(conv,
                    rw.Op("Add", {sums, rw.Op("Reshape", {conv.input(2), rw.Ints(by_channel)})}));
}

// The pads of every axis, where they are constant.
std::optional<Dims> PadsOf(const Node& pad, int rank) {
  const Tensor* pads = pad.input(1)->constant();
  const Value* axes = pad.input(3);
  if (pads == nullptr || (axes != nullptr && axes->constant() == nullptr)) return std::nullopt;
  if (rank < 0 || pad.output()->shape().rank() != rank) return std::nullopt;
  Dims all(2L * rank, 0);
  const int64_t count = pads->size() / 2;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = axes != nullptr ? (axes->constant()->IntAt(i) + rank) % rank : i;
    all[axis] = pads->IntAt(i);
    all[axis + rank] = pads->IntAt(i + count);
  }
  return all;
}

Match FoldPad(Node& conv, Rewriter& rw) {
  constexpr int64_t kMaxPad = 1 << 20;
  const Node* pad = conv.input(0)->ProducerIf("Pad");
  if (pad == nullptr) return rw.Skip("the input is not a Pad");
  if (pad->attrs.String("mode") != "constant" ||
      (pad->input(2) != nullptr && ScalarConstant(pad->input(2)) != 0.0)) {
    return rw.Skip("the padding is not zeros");
  }
  const std::string& auto_pad = conv.attrs.String("auto_pad");
  if (auto_pad.starts_with("SAME")) return rw.Skip("the convolution pads automatically");
  const int rank = conv.output()->shape().rank();
  const std::optional<Dims> outer = PadsOf(*pad, rank);
  if (!outer) return rw.Skip("the pads are not known");

  const DimsRef inner = auto_pad == "VALID" ? DimsRef() : conv.attrs.Ints("pads");
  Dims pads;
  for (int i = 0; i < 2 * rank; ++i) {
    const bool is_spatial = i % rank >= 2;
    const int64_t added = (*outer)[i];
    if (added < 0 || added > (is_spatial ? kMaxPad : 0)) {
      return rw.Skip("the Pad crops, or reaches beyond the spatial axes");
    }
    if (is_spatial) pads.push_back(added + (inner.empty() ? 0 : inner[pads.size()]));
  }
  Attributes attrs = conv.attrs;
  attrs.Set("auto_pad", "NOTSET");
  attrs.Set("pads", pads);
  return rw.Replace(conv, rw.Op("Conv", {pad->input(0), conv.input(1), conv.input(2)}, attrs));
}

const PassRegistration kPass("fold-into-conv", Patterns({
                                                   {"Conv", FoldPad},
                                                   {"Conv", AddBiasLast},
                                                   {"ConvTranspose", AddBiasLast},
                                                   {"BatchNormalization", FoldBatchNorm},
                                                   {"Add", FoldArithmetic},
                                                   {"Sub", FoldArithmetic},
                                                   {"Mul", FoldArithmetic},
                                                   {"Div", FoldArithmetic},
                                               }));

}  // namespace
}  // namespace openatc
