// The integer convolution that the compiler makes: channels-last, with packed weights and an
// epilogue.
#include "opp/quantize/packed_int_conv.h"

#include <array>
#include <cmath>
#include <string_view>

#include "opp/conv/conv_layer.h"
#include "opp/fused_activation.h"
#include "opp/quantize/level_attrs.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

using In = IntConvInput;
using Kind = IntConvEpilogue::Kind;

constexpr std::array<std::string_view, 4> kKindNames = {"sums", "floats", "levels", "activated"};

Result<ConvLayer> LayerOf(const Attributes& attrs) {
  const DimsRef weights = attrs.Ints("weight_shape");
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kI8, weights));
  if (bytes == 0) return Invalid("the weights {} are empty", ToString(weights));
  return ConvLayer::Read(attrs, Shape(weights), WindowSpec::Direction::kForward);
}

Status InferResultType(InferContext& c) {
  ASSIGN_OR_RETURN(const IntConvEpilogue epilogue, IntConvEpilogueOf(c.attrs()));
  const bool scales = epilogue.kind != Kind::kSums;
  if (c.has_input(In::kScales) != scales || c.has_input(In::kBias) != scales ||
      (c.has_input(In::kResidual) && (!scales || epilogue.kind == Kind::kActivated))) {
    return Invalid("the inputs do not suit a result of {}", c.attrs().String("result"));
  }
  const bool is_bytes = (scales && epilogue.kind != Kind::kFloats) || c.has_input(In::kResidual);
  const DType wide = scales ? DType::kF32 : DType::kI32;
  c.output(0).dtype = is_bytes ? DType::kU8 : wide;
  return OkStatus();
}

Status InferPackedIntConv(InferContext& c) {
  ASSIGN_OR_RETURN(const ConvLayer layer, LayerOf(c.attrs()));
  const Shape& packed = c.shape(In::kWeights);
  // Packing never shrinks, and ruling that out first keeps the size below from overflowing.
  if (!packed.is_static() ||
      !ProvablyAtLeast(packed.NumElements(), layer.weights().NumElements()) ||
      packed != Shape{PackedIntConvSize(layer.PlaceFilter())}) {
    return Invalid("{} are not weights {} packed for integers", packed, layer.weights());
  }
  if (ProvablyDiffer(c.shape(In::kPadding).NumElements(), 1)) {
    return Invalid("the input's zero point has shape {}", c.shape(In::kPadding))
        .Fix("make it a scalar");
  }
  for (int i = In::kOffsets; i <= In::kBias; ++i) {
    if (c.has_input(i)) RETURN_IF_ERROR(layer.CheckBias(c.shape(i)));
  }
  ASSIGN_OR_RETURN(const Shape y, layer.Infer(c.shape(In::kX), ImageLayout::kChannelsLast));
  if (c.has_input(In::kResidual) && ProvablyDiffer(c.shape(In::kResidual), y)) {
    return Invalid("the residual {} differs from the result {}", c.shape(In::kResidual), y);
  }
  return c.SetShape(0, y);
}

class PackedIntConvKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const ConvLayer layer, LayerOf(c.attrs()));
    ASSIGN_OR_RETURN(epilogue_, IntConvEpilogueOf(c.attrs()));
    if (c.has_input(In::kResidual)) epilogue_.affine_sum = FitAffineSum(epilogue_);
    shape_ = layer.Place(c.shape(In::kX), ImageLayout::kChannelsLast);
    c.RequestScratch(IntConvScratchBytes(shape_, c.threads()));
    c.ReportWork(shape_.multiply_adds(), Multiplier::kInt8);
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    epilogue_.offsets = c.input<int32_t>(In::kOffsets);
    epilogue_.scales = c.input<float>(In::kScales);
    epilogue_.bias = c.input<float>(In::kBias);
    epilogue_.residual = c.input<uint8_t>(In::kResidual);
    epilogue_.y = c.output(0).raw();
    ConvolveInts(shape_,
                 {.x = c.input<uint8_t>(In::kX),
                  .padding = *c.input<uint8_t>(In::kPadding),
                  .packed_weights = c.input<int8_t>(In::kWeights),
                  .weight_zero_points = c.input<int32_t>(In::kWeightZeroPoints),
                  .epilogue = epilogue_,
                  .scratch = c.scratch()},
                 &c.pool());
    return OkStatus();
  }

 private:
  ConvShape shape_;
  IntConvEpilogue epilogue_;
};

REG_OP(PackedIntConv)
    .Doc("A channels-last convolution of bytes with packed weights, which can rescale its sums.")
    .INPUT(x, "u8")
    .INPUT(weights, "i8")
    .INPUT(padding, "u8")
    .INPUT(offsets, "i32")
    .OPTIONAL_INPUT(weight_zero_points, "i32")
    .OPTIONAL_INPUT(scales, "f32")
    .OPTIONAL_INPUT(bias, "f32")
    .OPTIONAL_INPUT(residual, "u8")
    .OUTPUT(y, "T")
    .ATTR(weight_shape, ListInt, Dims{})
    .ATTR(group, Int, 1)
    .With(WindowAttributes)
    .ATTR(result, String, "sums")
    .OPTIONAL_ATTR(low, Float)
    .OPTIONAL_ATTR(high, Float)
    .With(FusedActivationAttrs)
    .With(BinaryLevelAttrs)
    .DATATYPE(T, TypeSet{DType::kI32, DType::kF32, DType::kU8})
    .InPlace({In::kResidual})
    .InferType(InferResultType)
    .Infer(InferPackedIntConv)
    .Kernel<PackedIntConvKernel>();

}  // namespace

Result<IntConvEpilogue> IntConvEpilogueOf(const Attributes& attrs) {
  IntConvEpilogue e;
  const auto* name = llvm::find(kKindNames, attrs.String("result"));
  if (name == kKindNames.end()) {
    return Unsupported("there is no result \"{}\"", attrs.String("result"))
        .Fix("compile the model again");
  }
  e.kind = static_cast<Kind>(name - kKindNames.begin());
  ASSIGN_OR_RETURN(e.sum, BinaryLevelsOf(attrs));
  ASSIGN_OR_RETURN(e.activation, FusedActivationOf(attrs));
  if (attrs.Has("low")) e.low = attrs.Float("low");
  if (attrs.Has("high")) e.high = attrs.Float("high");
  const auto is_level = [&](float bound) {
    const float level = bound + static_cast<float>(e.sum.a.zero_point);
    return bound == std::trunc(bound) && level >= 0 && level <= kHighestLevel;
  };
  if (e.low <= e.high && (e.kind != Kind::kLevels || (is_level(e.low) && is_level(e.high)))) {
    return e;
  }
  return Invalid("[{}, {}] is no range of {}", e.low, e.high, *name);
}

void SetIntConvEpilogue(Attributes& attrs, const IntConvEpilogue& epilogue) {
  attrs.Set("result", kKindNames[static_cast<int>(epilogue.kind)]);
  if (epilogue.low != IntConvEpilogue().low) attrs.Set("low", epilogue.low);
  if (epilogue.high != IntConvEpilogue().high) attrs.Set("high", epilogue.high);
  SetFusedActivation(attrs, epilogue.activation);
  SetBinaryLevels(attrs, epilogue.sum);
}

}  // namespace openatc
