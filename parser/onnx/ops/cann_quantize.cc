// AscendQuant and AscendDequant, alone and around a layer (see parser/onnx/amct_layers.h).
#include <bit>
#include <cmath>

#include "parser/onnx/amct_layers.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

// A byte is x * scale + offset, rounded.
struct Levels {
  float scale;
  float offset;
};

void TakeUsual(ImportContext& c, std::string_view name, int64_t usual) {
  const int64_t value = c.TakeInt(name, usual);
  if (value != usual) RefuseOption(c, fmt::format("{}={}", name, value));
}

Levels TakeLevels(ImportContext& c) {
  TakeUsual(c, "quant_bit", 8);
  TakeUsual(c, "sqrt_mode", 0);
  const Attribute* type = c.attrs.Find("dst_type");
  if (type != nullptr && type->kind() == AttrKind::kString) {
    if (c.TakeString("dst_type") != "INT8") RefuseOption(c, "a dst_type but INT8");
  } else {
    TakeUsual(c, "dst_type", /*ge::DT_INT8*/ 2);
  }
  if (c.TakeString("round_mode", "Round") != "Round") RefuseOption(c, "a round_mode but Round");
  return {c.TakeFloat("scale"), c.TakeFloat("offset")};
}

Status AscendQuant(ImportContext& c) {
  const Levels levels = TakeLevels(c);
  RefuseTheRest(c, 1);
  Value* scaled = c.Op("Mul", {Widened(c, c.input(0)), c.Scalar(DType::kF32, levels.scale)});
  return c.Return(
      c.Op("QuantizeLinear", {c.Op("Add", {scaled, c.Scalar(DType::kF32, levels.offset)}),
                              c.Scalar(DType::kF32, 1), c.Scalar(DType::kI8, 0)}));
}

// As float32. In a uint64, the low half is one.
Value* DequantScales(ImportContext& c) {
  Value* scales = c.input(1);
  if (scales->dtype() == DType::kU64 || scales->dtype() == DType::kI64) {
    const Tensor* packed = scales->constant();
    if (packed == nullptr) {
      return c.Fail(
          Unsupported("a packed deq_scale is not constant").Fix("store it as an initializer"));
    }
    std::vector<float> floats;
    for (const int64_t bits : packed->ToInts()) {
      // The upper half may hold a shift or an offset, which would change the result.
      if (bits >> 32 != 0) {
        return c.Fail(Unsupported("a packed deq_scale has bits set above its float32")
                          .Fix("quantise with symmetric weights and no shift"));
      }
      floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    return c.Constant(Tensor::Of<float>(packed->dims(), floats));
  }
  return Widened(c, scales);
}

// The layer in the spelling of QDQ models, which the compiler puts on integer kernels. The offset
// is the input's zero point: CANN's compiler, not AMCT, takes it out of the sums.
Value* QuantizedLayer(ImportContext& c, Value* scales) {
  const std::string op = c.TakeString(kAmctLayerAttribute);
  const Levels levels = TakeLevels(c);
  if (!(levels.scale > 0) || levels.offset != std::round(levels.offset) ||
      levels.offset < INT8_MIN || levels.offset > INT8_MAX) {
    return c.Fail(
        Invalid("its AscendQuant has the scale {} and the offset {}", levels.scale, levels.offset)
            .Fix("give a positive scale, and a whole offset from -128 to 127"));
  }
  Value* step = c.Scalar(DType::kF32, 1.0 / levels.scale);
  Value* zero = c.Scalar(DType::kI8, levels.offset);
  Value* x = c.Op("DequantizeLinear",
                  {c.Op("QuantizeLinear", {Widened(c, c.input(0)), step, zero}), step, zero});

  const Attribute* transposes = c.attrs.Find("transB");
  const bool has_outputs_first = op == "Conv" || (transposes != nullptr && !transposes->SameAs(0));
  Value* weights = c.Op("DequantizeLinear", {c.input(2), c.Op("Div", {scales, step})},
                        {{"axis", has_outputs_first ? 0
                                  : op == "MatMul"  ? -1
                                                    : 1}});
  Value* bias = CastIfAny(c, c.optional_input(3), DType::kF32);
  if (bias != nullptr) bias = c.Op("Mul", {bias, scales});
  if (op == "MatMul") return AddIfAny(c, c.Op(op, {x, weights}, c.attrs), bias);
  return c.Op(op, {x, weights, bias}, c.attrs);
}

// A list of scales runs along axis 1.
Value* ScaledSums(ImportContext& c, Value* scales) {
  RefuseTheRest(c, 2);
  Value* x = c.Cast(c.input(0), DType::kF32);
  if (scales->shape().rank() == 1 && scales->shape()[0] != 1) {
    if (!x->shape().has_rank()) {
      return c.Fail(Unsupported("the input's rank is not known").Fix("give it with --input_shape"));
    }
    for (int axis = 2; axis < x->shape().rank(); ++axis) scales = Unsqueezed(c, scales, {-1});
  }
  return c.Op("Mul", {x, scales});
}

Status AscendDequant(ImportContext& c) {
  TakeUsual(c, "sqrt_mode", 0);
  const bool has_relu = c.TakeInt("relu_flag", 0) != 0;
  const int64_t ge_type = c.TakeInt("dtype", 0);
  if (ge_type != 0 && ge_type != 1) RefuseOption(c, "a dtype but 0 (float32) and 1 (float16)");
  Value* scales = DequantScales(c);
  Value* y = c.attrs.Has(kAmctLayerAttribute)
                 ? QuantizedLayer(c, c.Op("Reshape", {scales, c.Ints({-1})}))
                 : ScaledSums(c, scales);
  if (has_relu) y = c.Op("Relu", {y});
  return c.Return(c.Cast(y, ge_type == 1 ? DType::kF16 : DType::kF32));
}

// The names are not ONNX's, so a user's own operator comes first.
const OnnxImporters kRows(
    {
        {"AscendDequant", 1, AscendDequant, "(x:i32 deq_scale:S -> y:T) dtype=0 relu_flag=0",
         "CANN's x * deq_scale, with one scale or one for each channel."},
        {"AscendQuant", 1, AscendQuant, "(x:T -> y:i8) offset:Float! scale:Float!",
         "CANN's x * scale + offset, rounded and saturated."},
    },
    kOnnxDomain, /*are_withdrawn=*/true);

}  // namespace
}  // namespace openatc
