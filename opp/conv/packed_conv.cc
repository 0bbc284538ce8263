// The convolution that the compiler makes: channels-last, with packed weights and an epilogue.
#include <optional>
#include <vector>

#include "base/cpu.h"
#include "opp/conv/packed_block.h"
#include "opp/conv/packed_chain.h"
#include "opp/denormals.h"
#include "opp/fused_activation.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

int CountParts(const OperandContext& c) { return 1 + std::max(0, c.num_inputs() - kConvMoreX); }

// What the first stage reads, channels-last.
Result<Shape> JoinedInput(const OperandContext& c, const PackedChain& chain) {
  Shape x = c.shape(kConvX);
  if (std::max<int>(1, static_cast<int>(chain.parts.size())) != CountParts(c) ||
      (chain.is_x_planar && (!chain.parts.empty() || c.has_input(kConvScales)))) {
    return Invalid("the inputs are not the parts that the attributes describe");
  }
  ASSIGN_OR_RETURN(
      const ImageShape image,
      ImageShape::Of(x,
                     chain.is_x_planar ? ImageLayout::kChannelsFirst : ImageLayout::kChannelsLast,
                     "the input"));
  x = image.In(ImageLayout::kChannelsLast);
  Dim channels = chain.parts.empty() ? x[-1] : Dim(0);
  for (int i = 0; i < std::ssize(chain.parts); ++i) {
    const Shape& part = c.shape(PartInput(i));
    if (part.rank() != x.rank() || ProvablyDiffer(part.DropBack(1), x.DropBack(1)) ||
        !ProvablyAtLeast(part[-1], chain.parts[i].end)) {
      return Invalid("the part {} does not fit the first, {}", part, x);
    }
    channels = channels + chain.parts[i].size();
  }
  x.Set(x.rank() - 1, channels);
  if (!chain.norm.empty() && (chain.is_x_planar || c.has_input(kConvScales) ||
                              ProvablyDiffer(channels * 3, std::ssize(chain.norm)))) {
    return Invalid("the norm does not suit the input {}", x);
  }
  if (!c.has_input(kConvScales)) return x;
  const Shape& scales = c.shape(kConvScales);
  if (scales.rank() != x.rank() || ProvablyDiffer(scales[-1], channels) ||
      ProvablyDiffer(scales.DropFront(1).DropBack(1).NumElements(), 1) ||
      (ProvablyDiffer(scales[0], 1) && ProvablyDiffer(scales[0], x[0]))) {
    return Invalid("the scales {} are not one for each channel of {}", scales, x);
  }
  return x;
}

Status InferPackedConv(InferContext& c) {
  ASSIGN_OR_RETURN(const PackedChain chain, PackedChain::Read(c.attrs()));
  ASSIGN_OR_RETURN(Shape shape, JoinedInput(c, chain));
  const bool is_static = shape.is_static();
  for (int stage = 0; stage < chain.stages(); ++stage) {
    // Tensors inside the chain are never allocated, so nothing else limits their sizes.
    if (is_static && !(shape.is_static() && ByteSize(DType::kF32, shape.ToDims()).ok())) {
      return Invalid("the tensors inside the convolution are too large");
    }
    if (!c.has_input(StageWeightsInput(stage))) return Invalid("stage {} has no weights", stage);
    ASSIGN_OR_RETURN(const PackedLayer packed, chain.Stage(stage));
    ASSIGN_OR_RETURN(shape, packed.Infer(c, shape, StageWeightsInput(stage)));
  }
  if (c.has_input(kConvResidual) &&
      (chain.is_y_planar || (chain.later.empty() && !ConvTakesResidual(chain.first.algorithm)))) {
    return Unsupported("the algorithm {} takes no residual here",
                       ConvAlgorithmName(chain.first.algorithm));
  }
  if (!chain.is_y_planar) return SetConvResult(c, shape, kConvResidual);
  return c.SetShape(
      0, ImageShape::Of(shape, ImageLayout::kChannelsLast, "")->In(ImageLayout::kChannelsFirst));
}

class PackedConvKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const PackedChain chain, PackedChain::Read(c.attrs()));
    ASSIGN_OR_RETURN(Shape x, JoinedInput(c, chain));
    parts_ = chain.parts;
    norm_ = chain.norm;
    const bool is_scaled = c.has_input(kConvScales) || !norm_.empty();
    ChainShape shape{.gathers = !parts_.empty() || is_scaled,
                     .has_residual = c.has_input(kConvResidual),
                     .is_scaled = is_scaled};
    if (parts_.empty()) parts_.push_back({0, x[-1].value()});
    runs_.resize(parts_.size());
    is_x_planar_ = chain.is_x_planar;
    // A large scale can make much of a denormal.
    may_flush_ = !is_scaled;
    double work = 0;
    Multiplier multiplier = Multiplier::kFloat32;
    for (int stage = 0; stage < chain.stages(); ++stage) {
      ASSIGN_OR_RETURN(const PackedLayer packed, chain.Stage(stage));
      shape.stages.push_back({packed.algorithm, packed.Place(x)});
      stages_.push_back({.activation = packed.activation});
      may_flush_ &= MayFlushDenormals(c.constant(StageWeightsInput(stage) + 1), packed.activation);
      work += ConvMultiplyAdds(packed.algorithm, shape.stages.back().shape);
      if (IsBf16(packed.algorithm)) multiplier = Multiplier::kBf16;
      ASSIGN_OR_RETURN(x, packed.layer.Infer(x, ImageLayout::kChannelsLast));
    }
    shape.stages.front().shape.is_x_planar = chain.is_x_planar;
    shape.stages.back().shape.is_y_planar = chain.is_y_planar;
    has_direct_weights_ =
        c.dims(kConvWeights)[0] == PackedConvSize(chain.first.algorithm, shape.stages[0].shape);
    c.RequestScratch(chain_.emplace(std::move(shape), c.threads()).scratch_bytes());
    c.ReportWork(work, multiplier);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    for (int i = 0; i < std::ssize(parts_); ++i) {
      const Tensor& x = c.input(PartInput(i));
      runs_[i] = {x.data<float>() + parts_[i].begin, is_x_planar_ ? x.dim(1) : x.dims().back(),
                  parts_[i].size()};
    }
    for (int i = 0; i < std::ssize(stages_); ++i) {
      stages_[i].packed_weights = c.input<float>(StageWeightsInput(i));
      stages_[i].bias = c.input<float>(StageWeightsInput(i) + 1);
    }
    const bool scales_each_image = c.has_input(kConvScales) && c.input(kConvScales).dim(0) > 1;
    const FlushDenormals flush(may_flush_);
    chain_->Run({.x = runs_,
                 .scales = c.input<float>(kConvScales),
                 .scales_stride = scales_each_image ? c.input(kConvScales).dims().back() : 0,
                 .norm = norm_.empty() ? nullptr : norm_.data(),
                 .stages = stages_,
                 .has_direct_weights = has_direct_weights_,
                 .residual = c.input<float>(kConvResidual),
                 .y = c.output<float>(0),
                 .scratch = c.scratch()},
                &c.pool());
    return OkStatus();
  }

 private:
  std::optional<ConvChain> chain_;
  SmallVector<IndexRange, 2> parts_;
  SmallVector<ChannelRun, 2> runs_;
  std::vector<float> norm_;
  SmallVector<ConvStage, kMaxChainStages> stages_;
  bool is_x_planar_ = false;
  bool has_direct_weights_ = true;
  bool may_flush_ = true;
};

// y = activation(convolution + bias + residual). The input may be the scaled channels of several
// tensors, and pointwise stages may follow, the last of which then takes the residual.
REG_OP(PackedConv)
    .Doc("Channels-last convolution on packed weights, with bias, residual and activation.")
    // Version 1 has no chains, and its Winograd weights lack those of the direct convolution.
    .Version(2)
    .INPUT(x, "f32")
    .INPUT(weights, "f32")
    .OPTIONAL_INPUT(bias, "f32")
    .OPTIONAL_INPUT(residual, "f32")
    .OPTIONAL_INPUT(scales, "f32")
    .OPTIONAL_INPUT(second_weights, "f32")
    .OPTIONAL_INPUT(second_bias, "f32")
    .OPTIONAL_INPUT(third_weights, "f32")
    .OPTIONAL_INPUT(third_bias, "f32")
    .DYNAMIC_INPUT(more_x, "f32")
    .OUTPUT(y, "f32")
    .ATTR(algorithm, String, "direct")
    .ATTR(weight_shape, ListInt, Dims{})
    .ATTR(group, Int, 1)
    .With(TransposedWindowAttributes)
    .With(FusedActivationAttrs)
    .With(PackedChain::DeclareAttributes)
    .InPlace({kConvResidual})
    .Infer(InferPackedConv)
    .Continuous()
    .Kernel<PackedConvKernel>();

REG_OP(PackedConvBlock)
    .Doc("A depthwise convolution with the pointwise ones around it.")
    .Version(2)  // Version 1 has no groups, and no bfloat16.
    .With(PackedBlockClauses);

}  // namespace
}  // namespace openatc
