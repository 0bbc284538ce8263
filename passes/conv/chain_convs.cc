// Gives a PackedConv the sweeps over its input and its result. See kernels/conv/conv_chain.h.
#include <numeric>

#include "kernels/conv/conv_cost.h"
#include "passes/conv/conv_draft.h"
#include "passes/movement/sources.h"

namespace openatc {
namespace {

// A smaller tensor stays in L2 anyway.
constexpr double kMinChainedBytes = 512 << 10;
// Each reader gathers for itself.
constexpr size_t kMaxReaders = 4;
constexpr size_t kMaxParts = 64;

constexpr std::string_view kNoConv = "this is no convolution that can be edited";
constexpr std::string_view kShared = "something else needs the tensor too";

bool HasLargeInput(const ConvDraft& conv, const Rewriter& rw) {
  const std::optional<ConvShape> shape = conv.TypicalShape(0, rw.options());
  return shape && static_cast<double>(shape->window.batch * shape->window.input_pixels()) *
                          static_cast<double>(shape->input_channels) * sizeof(float) >=
                      kMinChainedBytes;
}

// Whether the value can go once each convolution that reads it has taken over its making.
bool OnlyConvsRead(const Value* value, const ConvDraft& conv, const Rewriter& rw) {
  const auto is_image = [](const Use& use) {
    return use.node->Is("PackedConv") && (use.index == kConvX || use.index >= kConvMoreX);
  };
  if (value->is_graph_output() || value->uses().size() > kMaxReaders ||
      !llvm::all_of(value->uses(), is_image)) {
    return false;
  }
  return value->HasOneUse() || HasLargeInput(conv, rw);
}

bool IsAlongChannels(const Node& node) {
  const int rank = node.input(0)->shape().rank();
  return rank > 0 && (node.attrs.Int("axis") + rank) % rank == rank - 1;
}

// Or 0, if their number is free.
int64_t ChannelsOf(const Value* value) {
  const Shape& shape = value->shape();
  return shape.rank() > 0 && shape[-1].is_constant() ? shape[-1].value() : 0;
}

// Of the input of a Split or a Slice, where `value` is some neighbouring channels of it.
std::optional<int64_t> FirstChannelOf(const Value* value) {
  const Node* node = value->producer();
  if (node == nullptr || (!node->Is("Split") && !node->Is("Slice"))) return std::nullopt;
  const int64_t channels = ChannelsOf(node->input(0));
  if (channels == 0 || ChannelsOf(value) == 0) return std::nullopt;
  if (node->Is("Split")) {
    if (!IsAlongChannels(*node) || !llvm::all_of(node->outputs(), ChannelsOf)) return std::nullopt;
    int64_t first = 0;
    for (int i = 0; node->outputs()[i] != value; ++i) first += ChannelsOf(node->outputs()[i]);
    return first;
  }
  const int rank = value->shape().rank();
  const std::optional<double> start = ScalarConstant(node->input(1));
  const std::optional<double> axis = ScalarConstant(node->input(3));
  if (!start || (axis != -1 && axis != rank - 1) || node->input(2)->constant() == nullptr ||
      (node->input(4) != nullptr && ScalarConstant(node->input(4)) != 1)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(*start < 0 ? std::max(0.0, *start + static_cast<double>(channels))
                                         : *start);
}

Match GatherInput(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> conv = ConvDraft::Of(&node);
  if (!conv || conv->chain.is_x_planar) return rw.Skip(kNoConv);
  std::vector<Value*> tensors;
  SmallVector<IndexRange, 2> parts;
  bool has_changed = false;
  for (int i = 0; i < conv->parts(); ++i) {
    Value* x = conv->inputs[PartInput(i)];
    const IndexRange part =
        conv->chain.parts.empty() ? IndexRange{0, ChannelsOf(x)} : conv->chain.parts[i];
    const auto fits = [x](const Value* piece) {
      return ChannelsOf(piece) > 0 && piece->shape().DropBack(1) == x->shape().DropBack(1);
    };
    const Node* concat = x->ProducerIf("Concat");
    const std::optional<int64_t> first = FirstChannelOf(x);
    const bool is_join = concat != nullptr && concat->inputs().size() <= kMaxParts &&
                         IsAlongChannels(*concat) && llvm::all_of(concat->inputs(), fits);
    if ((!is_join && !first) || part.size() == 0 || !OnlyConvsRead(x, *conv, rw)) {
      tensors.push_back(x);
      parts.push_back(part);
      continue;
    }
    has_changed = true;
    int64_t start = first ? -*first : 0;
    for (Value* piece : first ? x->producer()->inputs().take_front() : concat->inputs()) {
      const IndexRange own{std::max<int64_t>(part.begin - start, 0),
                           std::min(part.end - start, ChannelsOf(piece))};
      start += ChannelsOf(piece);
      if (own.size() <= 0) continue;
      tensors.push_back(piece);
      parts.push_back(own);
    }
  }
  if (!has_changed || parts.size() > kMaxParts) return rw.Skip("the input is not joined or cut");
  conv->chain.parts = parts;
  conv->inputs.resize(kConvMoreX + parts.size() - 1);
  for (size_t i = 0; i < tensors.size(); ++i)
    conv->inputs[PartInput(static_cast<int>(i))] = tensors[i];
  return rw.Replace(node, conv->Emit(node, rw));
}

// A Split would still copy the pieces that convolutions now read in place.
Match DropUnreadPieces(Node& split, Rewriter& rw) {
  const auto is_unread = [](const Value* piece) { return piece->IsUnused(); };
  if (split.outputs().size() > kMaxParts || llvm::none_of(split.outputs(), is_unread) ||
      !FirstChannelOf(split.output())) {
    return rw.Skip("every piece is read, or is not some channels");
  }
  std::vector<Value*> pieces;
  for (const Value* piece : split.outputs()) {
    const int64_t first = *FirstChannelOf(piece);
    pieces.push_back(is_unread(piece)
                         ? nullptr
                         : rw.Op("Slice", {split.input(0), rw.Ints({first}),
                                           rw.Ints({first + ChannelsOf(piece)}), rw.Ints({-1})}));
  }
  return rw.Replace(split, pieces);
}

// As in a squeeze-and-excite block.
Match ScaleInput(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> conv = ConvDraft::Of(&node);
  if (!conv || !conv->has_plain_input()) return rw.Skip(kNoConv);
  const Value* product = node.input(kConvX);
  const Node* mul = product->ProducerIf("Mul");
  if (mul == nullptr) return rw.Skip("the input is no product");
  if (!OnlyConvsRead(product, *conv, rw)) return rw.Skip(kShared);
  if (!HasLargeInput(*conv, rw)) return rw.Skip("in L2, scaling in place is faster");
  for (Value* x : mul->inputs()) {
    Value* scales = OtherInput(*mul, x);
    const Shape& shape = scales->shape();
    if (x->shape() != product->shape() || shape.rank() != x->shape().rank() ||
        shape[-1] != x->shape()[-1] || shape.DropFront(1).DropBack(1).NumElements() != 1 ||
        (shape[0] != 1 && shape[0] != x->shape()[0])) {
      continue;
    }
    conv->inputs[kConvX] = x;
    conv->inputs[kConvScales] = scales;
    return rw.Replace(node, conv->Emit(node, rw));
  }
  return rw.Skip("neither factor has one value for each channel");
}

// If `value` is `op` of an image and a constant for each channel, moves it on to that image, and
// copies the constant.
bool TakeChannelStep(std::string_view op, Value*& value, llvm::MutableArrayRef<float> operand) {
  const Node* step = value->ProducerIf(op);
  if (step == nullptr || !value->HasOneUse()) return false;
  const int side = op != "Sub" && step->input(0)->constant() != nullptr ? 0 : 1;
  const Tensor* constant = step->input(side)->constant();
  Value* image = step->input(1 - side);
  if (constant == nullptr || constant->size() != std::ssize(operand) || constant->rank() == 0 ||
      constant->dims().back() != constant->size() || image->shape() != value->shape()) {
    return false;
  }
  std::ranges::copy(constant->values<float>(), operand.begin());
  value = image;
  return true;
}

// A batch normalisation and a Relu that no layer before them could take in, as in a DenseNet.
Match NormalizeInput(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> conv = ConvDraft::Of(&node);
  if (!conv || !conv->has_plain_input()) return rw.Skip(kNoConv);
  const Value* activated = node.input(kConvX);
  const Node* relu = activated->ProducerIf("Relu");
  const int64_t channels = ChannelsOf(activated);
  if (relu == nullptr || channels == 0) return rw.Skip("the input is no Relu");
  if (!OnlyConvsRead(activated, *conv, rw)) return rw.Skip(kShared);
  conv->chain.norm.resize(3 * channels);
  const llvm::MutableArrayRef<float> norm = conv->chain.norm;
  Value*& x = conv->inputs[kConvX] = relu->input(0);
  if (!TakeChannelStep("Add", x, norm.take_back(channels)) ||
      !TakeChannelStep("Mul", x, norm.slice(channels, channels))) {
    return rw.Skip("no normalisation comes before the Relu");
  }
  TakeChannelStep("Sub", x, norm.take_front(channels));
  return rw.Replace(node, conv->Emit(node, rw));
}

bool MovesChannels(const Node* transpose, bool to_last) {
  const std::optional<Dims> perm =
      transpose != nullptr && transpose->Is("Transpose") ? PermutationOf(*transpose) : std::nullopt;
  if (!perm || perm->size() < 3) return false;
  Dims wanted(perm->size());
  std::iota(wanted.begin(), wanted.end(), 0);
  std::rotate(wanted.begin() + 1, to_last ? wanted.begin() + 2 : wanted.end() - 1, wanted.end());
  return *perm == wanted;
}

Match ReadPlanes(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> conv = ConvDraft::Of(&node);
  if (!conv || !conv->has_plain_input()) return rw.Skip(kNoConv);
  const Value* x = node.input(kConvX);
  if (!MovesChannels(x->producer(), /*to_last=*/true)) return rw.Skip("the input was not planar");
  if (!x->HasOneUse()) return rw.Skip(kShared);
  conv->inputs[kConvX] = x->producer()->input(0);
  conv->chain.is_x_planar = true;
  return rw.Replace(node, conv->Emit(node, rw));
}

bool MayWritePlanes(const std::optional<ConvDraft>& conv) {
  return conv && !conv->chain.is_y_planar && conv->inputs[kConvResidual] == nullptr &&
         conv->node->output()->HasOneUse();
}

Match WritePlanes(Node& transpose, Rewriter& rw) {
  if (!MovesChannels(&transpose, /*to_last=*/false)) return rw.Skip("the result is not planar");
  std::optional<ConvDraft> conv = ConvDraft::Of(transpose.input(0)->producer());
  if (!MayWritePlanes(conv)) return rw.Skip(kNoConv);
  conv->chain.is_y_planar = true;
  return rw.Replace(transpose, conv->Emit(transpose, rw));
}

// Two narrow layers in a row would otherwise both change the layout.
Match KeepPlanes(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> second = ConvDraft::Of(&node);
  std::optional<ConvDraft> first = ConvDraft::Of(node.input(kConvX)->producer());
  if (!second || !second->has_plain_input() || second->inputs[kConvResidual] != nullptr ||
      !MayWritePlanes(first) || IsTransposed(first->chain.first.algorithm)) {
    return rw.Skip(kNoConv);
  }
  const int last = first->chain.stages() - 1;
  std::optional<ConvShape> writer = first->TypicalShape(last, rw.options());
  std::optional<ConvShape> reader = second->TypicalShape(0, rw.options());
  if (!writer || !reader) return rw.Skip("there is no typical size");
  const auto cycles = [&] {
    return NominalConvCycles(first->algorithm(last), *writer) +
           NominalConvCycles(second->algorithm(0), *reader);
  };
  // A tie would leave the layer after them to change the layout for nothing.
  constexpr double kMostCycles = 0.97;
  const double before = cycles();
  writer->is_y_planar = reader->is_x_planar = true;
  if (cycles() >= kMostCycles * before) return rw.Skip("planes would not pay");
  first->chain.is_y_planar = second->chain.is_x_planar = true;
  second->inputs[kConvX] = first->Emit(*node.input(kConvX)->producer(), rw);
  return rw.Replace(node, second->Emit(node, rw));
}

Match AppendPointwise(Node& node, Rewriter& rw) {
  std::optional<ConvDraft> second = ConvDraft::Of(&node);
  std::optional<ConvDraft> first = ConvDraft::Of(node.input(kConvX)->producer());
  if (!second || !second->has_plain_input() || !MayWritePlanes(first)) return rw.Skip(kNoConv);
  const PackedLayer& layer = second->chain.first;
  if (!IsDirect(layer.algorithm) || !layer.layer.IsPointwise() || layer.layer.groups() != 1) {
    return rw.Skip("the second is not pointwise");
  }
  const int held = first->chain.stages();
  if (held + second->chain.stages() > kMaxChainStages) return rw.Skip("the chain is full");
  if (!HasLargeInput(*second, rw)) return rw.Skip("the tensor between them is small");
  first->chain.later.push_back(
      {layer.algorithm, layer.layer.weights()[0].value(), layer.activation});
  llvm::append_range(first->chain.later, second->chain.later);
  for (int stage = 0; stage < second->chain.stages(); ++stage) {
    std::copy_n(&second->inputs[StageWeightsInput(stage)], 2,
                &first->inputs[StageWeightsInput(held + stage)]);
  }
  first->inputs[kConvResidual] = second->inputs[kConvResidual];
  first->chain.is_y_planar = second->chain.is_y_planar;
  return rw.Replace(node, first->Emit(node, rw));
}

const PassRegistration kGather("gather-conv-inputs", Patterns({{"PackedConv", ScaleInput},
                                                               {"PackedConv", NormalizeInput},
                                                               {"PackedConv", GatherInput},
                                                               {"Split", DropUnreadPieces},
                                                               {"PackedConv", ReadPlanes},
                                                               {"Transpose", WritePlanes}}));
const PassRegistration kChain("chain-convs", Patterns({{"PackedConv", KeepPlanes},
                                                       {"PackedConv", AppendPointwise}}));

}  // namespace
}  // namespace openatc
