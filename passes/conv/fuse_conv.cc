// Gives a PackedConv the work of the nodes after it.
#include <string>
#include <vector>

#include "kernels/conv/conv_block.h"
#include "opp/conv/packed_layer.h"
#include "opp/fused_activation.h"
#include "passes/activation_match.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

Match ReplaceByConv(Node& root, const Node& conv, Value* residual, const Attributes& attrs,
                    Rewriter& rw) {
  rw.SetPlace(conv.name, conv.origin, &root);
  return rw.Replace(
      root, rw.Op("PackedConv", {conv.input(0), conv.input(1), conv.input(2), residual}, attrs));
}

Match FuseActivation(Node& node, Rewriter& rw) {
  const std::optional<Activation> activation = ActivationOf(node);
  const Node* conv = activation ? node.input(0)->ProducerIf("PackedConv") : nullptr;
  if (conv == nullptr) return rw.Skip("this is no activation of a convolution");
  if (!conv->output()->HasOneUse()) return rw.Skip("the convolution's result is shared");
  if (HasFusedActivation(conv->attrs)) return rw.Skip("the convolution has an activation");
  Attributes attrs = conv->attrs;
  SetFusedActivation(attrs, *activation);
  return ReplaceByConv(node, *conv, conv->input(3), attrs, rw);
}

// Whether the node is an activation, or a convolution that keeps the image's size, whatever that
// is.
bool KeepsImageSize(const Node& node) {
  if (!node.Is("PackedConv")) return ActivationOf(node).has_value();
  const Result<PackedLayer> packed = PackedLayer::Read(node.attrs);
  if (!packed.ok()) return false;
  Shape x = node.input(0)->shape();
  for (int axis = 1; axis + 1 < x.rank(); ++axis) x.Set(axis, Dim::Named("size"));
  const Result<Shape> y = packed->layer.Infer(x, ImageLayout::kChannelsLast);
  return y.ok() && y->DropFront(1).DropBack(1) == x.DropFront(1).DropBack(1);
}

// Where sizes depend on data, shapes prove nothing. But a residual block shows that they are equal.
bool HasShapeOf(const Value* result, const Value* residual) {
  constexpr int kMaxBlockNodes = 8;
  if (result->shape() == residual->shape()) return true;
  if (result->shape()[-1] != residual->shape()[-1]) return false;
  for (int i = 0; i < kMaxBlockNodes && result != residual; ++i) {
    if (result->producer() == nullptr || !KeepsImageSize(*result->producer())) return false;
    result = result->producer()->input(0);
  }
  return result == residual;
}

template <int kSide>
Match FuseResidual(Node& add, Rewriter& rw) {
  const Node* conv = add.input(kSide)->ProducerIf("PackedConv");
  if (conv == nullptr) return rw.Skip("the input is not a convolution");
  if (!conv->output()->HasOneUse()) return rw.Skip("the convolution's result is shared");
  if (HasFusedActivation(conv->attrs) || conv->input(3) != nullptr) {
    return rw.Skip("the convolution has an epilogue");
  }
  const Result<PackedLayer> packed = PackedLayer::Read(conv->attrs);
  if (!packed.ok() || !ConvTakesResidual(packed->algorithm)) {
    return rw.Skip("the algorithm takes no residual");
  }
  Value* residual = add.input(1 - kSide);
  if (!HasShapeOf(conv->output(), residual)) return rw.Skip("the sum may broadcast");
  return ReplaceByConv(add, *conv, residual, conv->attrs, rw);
}

const PassRegistration kEpilogue("fuse-conv-epilogue", Patterns({
                                                           {"Add", FuseResidual<0>},
                                                           {"Add", FuseResidual<1>},
                                                           {"", FuseActivation},
                                                       }));

// The layer of a direct convolution in one group.
std::optional<ConvLayer> DenseLayerOf(const Node* node) {
  if (node == nullptr || !node->Is("PackedConv")) return std::nullopt;
  const Result<PackedLayer> packed = PackedLayer::Read(node->attrs);
  if (!packed.ok() || !SuitsBlock(packed->algorithm) || packed->layer.groups() != 1) {
    return std::nullopt;
  }
  return packed->layer;
}

Match FuseBlock(Node& depthwise, Rewriter& rw) {
  const auto algorithm = ParseConvAlgorithm(depthwise.attrs.String("algorithm"));
  if (!algorithm || !IsChannelwise(*algorithm) || depthwise.output()->shape().rank() != 4) {
    return rw.Skip("this is no depthwise convolution of an image");
  }
  Node* expand = depthwise.input(0)->producer();
  const std::optional<ConvLayer> expansion = DenseLayerOf(expand);
  if (!expansion || expand->input(3) != nullptr) return rw.Skip("the input is no plain expansion");
  if (!expand->output()->HasOneUse()) return rw.Skip("the expanded tensor is shared");
  const Result<ConvShape> typical = expansion->PlaceTypical(
      rw.options().hints.Apply(expand->input(0)->shape()), ImageLayout::kChannelsLast);
  const Result<PackedLayer> filter = PackedLayer::Read(depthwise.attrs);
  if (!typical.ok() || !filter.ok() || !ConvBlockPays(*typical, filter->layer.PlaceFilter()))
    return rw.Skip("strips would not pay");

  std::vector<Node*> stages = {expand, &depthwise};
  Node* user = depthwise.output()->OnlyUser();
  const std::optional<ConvLayer> projection = DenseLayerOf(user);
  if (projection && projection->IsPointwise() && user->input(0) == depthwise.output()) {
    stages.push_back(user);
  }

  std::vector<Value*> inputs = {expand->input(0)};
  Attributes attrs;
  for (size_t i = 0; i < stages.size(); ++i) {
    inputs.insert(inputs.end(), {stages[i]->input(1), stages[i]->input(2)});
    for (const auto& [name, value] : stages[i]->attrs)
      attrs.Set(std::string(kBlockStages[i]) + name, value);
  }
  Node& last = *stages.back();
  if (last.input(3) != nullptr) inputs.push_back(last.input(3));
  rw.SetPlace(depthwise.name, depthwise.origin, &last);
  return rw.Replace(last, rw.Op("PackedConvBlock", inputs, attrs));
}

const PassRegistration kBlocks("fuse-conv-blocks", Patterns({{"PackedConv", FuseBlock}}));

}  // namespace
}  // namespace openatc
