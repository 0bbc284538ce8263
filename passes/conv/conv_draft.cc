#include "passes/conv/conv_draft.h"

namespace openatc {

std::optional<ConvDraft> ConvDraft::Of(const Node* node) {
  if (node == nullptr || !node->Is("PackedConv") || !node->input(0)->shape().has_rank()) {
    return std::nullopt;
  }
  Result<PackedChain> chain = PackedChain::Read(node->attrs);
  if (!chain.ok()) return std::nullopt;
  std::vector<Value*> inputs = node->inputs().vec();
  inputs.resize(std::max<size_t>(inputs.size(), kConvMoreX));
  return ConvDraft{node, *std::move(chain), std::move(inputs)};
}

std::optional<ConvShape> ConvDraft::TypicalShape(int stage, const PassOptions& options) const {
  const Shape x = options.hints.Apply(inputs[kConvX]->shape());
  Result<ConvShape> shape = chain.first.layer.PlaceTypical(
      x, chain.is_x_planar ? ImageLayout::kChannelsFirst : ImageLayout::kChannelsLast);
  if (!shape.ok()) return std::nullopt;
  for (const LaterStage& later : ArrayRef<LaterStage>(chain.later).take_front(stage)) {
    for (WindowAxis& axis : shape->window.axes)
      axis = {.input = axis.output, .output = axis.output};
    *shape = {shape->window, shape->output_channels, later.outputs};
  }
  shape->is_x_planar = stage == 0 && chain.is_x_planar;
  shape->is_y_planar = stage + 1 == chain.stages() && chain.is_y_planar;
  return *shape;
}

Value* ConvDraft::Emit(Node& place, Rewriter& rw) {
  Attributes attrs = node->attrs;
  chain.Write(attrs);
  while (inputs.back() == nullptr) inputs.pop_back();
  rw.SetPlace(node->name, node->origin, &place);
  return rw.Op("PackedConv", inputs, std::move(attrs));
}

}  // namespace openatc
