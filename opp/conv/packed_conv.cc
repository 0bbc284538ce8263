// The convolutions that the compiler makes: channels-last, with packed weights and an epilogue.
#include <string>

#include "base/cpu.h"
#include "kernels/conv/conv_block.h"
#include "opp/conv/packed_layer.h"
#include "opp/denormals.h"
#include "opp/fused_activation.h"
#include "register/definition/reg_op.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

Status SetResult(InferContext& c, const Shape& y, int residual) {
  if (c.has_input(residual) && ProvablyDiffer(c.shape(residual), y)) {
    return Invalid("the residual {} differs from the result {}", c.shape(residual), y);
  }
  return c.SetShape(0, y);
}

Status InferPackedConv(InferContext& c) {
  ASSIGN_OR_RETURN(const PackedLayer packed, PackedLayer::Read(c.attrs()));
  if (c.has_input(3) && !ConvTakesResidual(packed.algorithm)) {
    return Unsupported("the algorithm {} takes no residual", ConvAlgorithmName(packed.algorithm));
  }
  ASSIGN_OR_RETURN(const Shape y, packed.Infer(c, c.shape(0), 1));
  return SetResult(c, y, 3);
}

class PackedConvKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const PackedLayer packed, PackedLayer::Read(c.attrs()));
    shape_ = packed.Place(c.shape(0));
    algorithm_ = packed.algorithm;
    activation_ = packed.activation;
    has_direct_weights_ = c.dims(1)[0] == PackedConvSize(algorithm_, shape_);
    may_flush_ = MayFlushDenormals(c.constant(2), activation_);
    c.RequestScratch(ConvScratchBytes(algorithm_, shape_, c.threads()));
    const bool is_bf16 = algorithm_ == ConvAlgorithm::kDirectBf16;
    c.ReportWork(ConvMultiplyAdds(algorithm_, shape_),
                 is_bf16 ? Multiplier::kBf16 : Multiplier::kFloat32);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    const FlushDenormals flush(may_flush_);
    Convolve(algorithm_, shape_,
             {.x = c.input<float>(0),
              .packed_weights = c.input<float>(1),
              .bias = c.input<float>(2),
              .residual = c.input<float>(3),
              .activation = activation_,
              .y = c.output<float>(0),
              .scratch = c.scratch(),
              .has_direct_weights = has_direct_weights_},
             &c.pool());
    return OkStatus();
  }

 private:
  ConvShape shape_;
  ConvAlgorithm algorithm_ = ConvAlgorithm::kDirect;
  Activation activation_;
  bool has_direct_weights_ = true;
  bool may_flush_ = false;
};

// y = activation(convolution + bias + residual).
REG_OP(PackedConv)
    .Doc("Channels-last convolution on packed weights, with bias, residual and activation.")
    .Version(2)  // In version 1, Winograd's weights lack those of the direct convolution.
    .INPUT(x, "f32")
    .INPUT(weights, "f32")
    .OPTIONAL_INPUT(bias, "f32")
    .OPTIONAL_INPUT(residual, "f32")
    .OUTPUT(y, "f32")
    .ATTR(algorithm, String, "direct")
    .ATTR(weight_shape, ListInt, Dims{})
    .ATTR(group, Int, 1)
    .With(TransposedWindowAttributes)
    .With(FusedActivationAttrs)
    .InPlace({3})
    .Infer(InferPackedConv)
    .Continuous()
    .Kernel<PackedConvKernel>();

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
    const bool fits =
        stage == 1 ? packed.algorithm == ConvAlgorithm::kDepthwise
                   : packed.algorithm == ConvAlgorithm::kDirect && packed.layer.groups() == 1;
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
  return SetResult(c, shape, kBlockResidual);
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
      activations_[stage] = packed.activation;
      may_flush_ &= MayFlushDenormals(c.constant(StageWeights(stage) + 1), packed.activation);
      ASSIGN_OR_RETURN(shape, packed.layer.Infer(shape, ImageLayout::kChannelsLast));
    }
    c.RequestScratch(ConvBlockScratchBytes(shape_, c.threads()));
    c.ReportWork(shape_.expand.multiply_adds() + shape_.depthwise.multiply_adds() +
                 (shape_.project ? shape_.project->multiply_adds() : 0));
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

// Two or three PackedConv nodes in a row; see kernels/conv/conv_block.h.
REG_OP(PackedConvBlock)
    .Doc("A depthwise convolution with the pointwise ones around it.")
    .INPUT(x, "f32")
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

}  // namespace
}  // namespace openatc
