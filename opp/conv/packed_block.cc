#include "opp/conv/packed_block.h"

#include <string>

#include "base/cpu.h"
#include "kernels/conv/conv_block.h"
#include "opp/conv/packed_layer.h"
#include "opp/denormals.h"
#include "register/definition/reg_op.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

constexpr int kBlockResidual = 7;
constexpr int StageWeights(int stage) { return 1 + (2 * stage); }

int CountStages(const OperandContext& c) { return c.has_input(StageWeights(2)) ? 3 : 2; }

Result<PackedLayer> ReadStage(const OperandContext& c, int stage) {
  Attributes attrs;
  for (const auto& [name, value] : c.attrs()) {
    if (name.starts_with(kBlockStages[stage]))
      attrs.Set(name.substr(kBlockStages[stage].size()), value);
  }
  return PackedLayer::Read(attrs);
}

Status InferBlock(InferContext& c) {
  Shape shape = c.shape(0);
  if (shape.rank() != 4) return Invalid("the input {} must have rank 4", shape);
  for (int stage = 0; stage < CountStages(c); ++stage) {
    ASSIGN_OR_RETURN(const PackedLayer packed, ReadStage(c, stage));
    const bool fits = stage == 1 ? IsChannelwise(packed.algorithm)
                                 : SuitsBlock(packed.algorithm) && packed.layer.groups() == 1;
    if (!fits || (stage == 2 && !packed.layer.IsPointwise())) {
      return Invalid("the {} attributes do not suit that stage", kBlockStages[stage]);
    }
    ASSIGN_OR_RETURN(shape, packed.Infer(c, shape, StageWeights(stage)));
    // These tensors are never allocated, so nothing else limits the sizes that the kernel sees.
    if (c.shape(0).is_static() &&
        !(shape.is_static() && ByteSize(DType::kF32, shape.ToDims()).ok())) {
      return Invalid("the tensors inside the block are too large");
    }
  }
  if (c.has_input(kBlockResidual) && CountStages(c) < 3) {
    return Invalid("only a block with a projection takes a residual");
  }
  return SetConvResult(c, shape, kBlockResidual);
}

class BlockKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    Shape shape = c.shape(0);
    for (int stage = 0; stage < CountStages(c); ++stage) {
      ASSIGN_OR_RETURN(const PackedLayer packed, ReadStage(c, stage));
      if (stage == 0) shape_.expand = packed.Place(shape);
      if (stage == 1) shape_.depthwise = packed.Place(shape);
      if (stage == 2) shape_.project = packed.Place(shape);
      if (stage == 0) shape_.expand_algorithm = packed.algorithm;
      if (stage == 2) shape_.project_algorithm = packed.algorithm;
      activations_[stage] = packed.activation;
      may_flush_ &= MayFlushDenormals(c.constant(StageWeights(stage) + 1), packed.activation);
      ASSIGN_OR_RETURN(shape, packed.layer.Infer(shape, ImageLayout::kChannelsLast));
    }
    c.RequestScratch(ConvBlockScratchBytes(shape_, c.threads()));
    c.ReportWork(shape_.expand.multiply_adds() + shape_.depthwise.multiply_adds() +
                     (shape_.project ? shape_.project->multiply_adds() : 0),
                 IsBf16(shape_.expand_algorithm) ? Multiplier::kBf16 : Multiplier::kFloat32);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    const auto stage = [&](int i) {
      return ConvStage{c.input<float>(StageWeights(i)), c.input<float>(StageWeights(i) + 1),
                       activations_[i]};
    };
    const FlushDenormals flush(may_flush_);
    ConvolveBlock(shape_,
                  {.x = c.input<float>(0),
                   .expand = stage(0),
                   .depthwise = stage(1),
                   .project = stage(2),
                   .residual = c.input<float>(kBlockResidual),
                   .y = c.output<float>(0),
                   .scratch = c.scratch()},
                  &c.pool());
    return OkStatus();
  }

 private:
  ConvBlockShape shape_;
  bool may_flush_ = true;
  std::array<Activation, kBlockStages.size()> activations_;
};

void StageAttributes(OpDeclaration& op) {
  for (const AttrDef& attr : FindBuiltIn("PackedConv")->attrs) {
    for (const std::string_view prefix : kBlockStages) {
      if (attr.default_value)
        op.Attr(std::string(prefix) + attr.name, attr.kind, *attr.default_value);
    }
  }
}

}  // namespace

void PackedBlockClauses(OpDeclaration& op) {
  op.INPUT(x, "f32")
      .INPUT(expand_weights, "f32")
      .OPTIONAL_INPUT(expand_bias, "f32")
      .INPUT(depthwise_weights, "f32")
      .OPTIONAL_INPUT(depthwise_bias, "f32")
      .OPTIONAL_INPUT(project_weights, "f32")
      .OPTIONAL_INPUT(project_bias, "f32")
      .OPTIONAL_INPUT(residual, "f32")
      .OUTPUT(y, "f32")
      .With(StageAttributes)
      .InPlace({kBlockResidual})
      .Infer(InferBlock)
      .Continuous()
      .Kernel<BlockKernel>();
}

}  // namespace openatc
