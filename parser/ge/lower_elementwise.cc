// Arithmetic, activations and quantisation.
#include <bit>
#include <cmath>

#include "parser/ge/lowering.h"

namespace openatc {
namespace {

Value* WithScalar(Lowering& c, std::string_view op, Value* x, double scalar) {
  // An integer type cannot hold a fraction.
  const bool fits = !kIntegerTypes.Has(x->dtype()) || (scalar >= 0 && scalar == std::trunc(scalar));
  const DType dtype = fits ? x->dtype() : DType::kF64;
  return c.Cast(c.Op(op, {c.Cast(x, dtype), c.Scalar(dtype, scalar)}), x->dtype());
}

Value* Clamp(Lowering& c, Value* x, double low, double high) {
  return c.Op("Clip", {x, c.Scalar(x->dtype(), low), c.Scalar(x->dtype(), high)});
}

Value* LowerCast(Lowering& c) {
  if (!c.attrs.Bool("truncate")) return c.Cast(c.input(0), c.TypeAttr("dst_type"));
  return c.Fail(Unsupported("truncate is true").Fix("make it false, which rounds to the nearest"));
}

Value* LowerExp(Lowering& c) {
  const float base = c.attrs.Float("base");
  if (base != -1 && !(base > 0)) {
    return c.Fail(Invalid("the base is {}", base).Fix("make it positive, or -1 for e"));
  }
  const double log_base = base == -1 ? 1 : std::log(static_cast<double>(base));
  const double scale = c.attrs.Float("scale") * log_base;
  const double shift = c.attrs.Float("shift") * log_base;
  Value* power = scale == 1 ? c.input(0) : WithScalar(c, "Mul", c.input(0), scale);
  return c.Op("Exp", {shift == 0 ? power : WithScalar(c, "Add", power, shift)});
}

Value* LowerAddN(Lowering& c) {
  if (c.inputs.empty()) return c.Fail(Invalid("it has no inputs").Fix("create its dynamic input"));
  Value* sum = c.input(0);
  for (Value* term : ArrayRef<Value*>(c.inputs).drop_front()) sum = c.Op("Add", {sum, term});
  return sum;
}

Value* LowerBiasAdd(Lowering& c) {
  const bool is_channels_last = !c.attrs.String("data_format").starts_with("NC");
  return c.Op("Add", {c.input(0), c.AlongChannels(c.input(1), c.input(0), is_channels_last)});
}

Value* PerChannel(Lowering& c, Value* vector) {
  return c.AlongChannels(vector, c.input(0), c.formats[0] == ge::FORMAT_NHWC);
}

Value* LowerQuant(Lowering& c) {
  Value* scaled = WithScalar(c, "Mul", c.Cast(c.input(0), DType::kF32), c.attrs.Float("scale"));
  Value* rounded = c.Op("Round", {WithScalar(c, "Add", scaled, c.attrs.Float("offset"))});
  return c.Cast(Clamp(c, rounded, INT8_MIN, INT8_MAX), DType::kI8);
}

Value* LowerDequant(Lowering& c) {
  Value* scale = c.input(1);
  if (scale->dtype() == DType::kU64) {
    if (scale->constant() == nullptr) {
      return c.Fail(Unsupported("a uint64 deq_scale is not constant").Fix("feed it from a Const"));
    }
    std::vector<float> floats;
    for (const uint64_t packed : scale->constant()->values<uint64_t>()) {
      floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(packed)));
    }
    scale = c.Constant(Tensor::Of<float>(scale->constant()->dims(), floats));
  }
  scale = PerChannel(c, c.Cast(scale, DType::kF32));
  return c.Cast(c.Op("Mul", {c.Cast(c.input(0), DType::kF32), scale}), c.TypeAttr("dtype"));
}

#define AS(op) [](Lowering& c) { return c.Op(op, c.inputs); }

const Lowerings kRows({
    {"Add", AS("Add")},
    {"Sub", AS("Sub")},
    {"Mul", AS("Mul")},
    {"RealDiv", AS("Div")},
    {"Maximum", AS("Max")},
    {"Minimum", AS("Min")},
    {"Pow", AS("Pow")},
    {"Abs", AS("Abs")},
    {"Neg", AS("Neg")},
    {"Sqrt", AS("Sqrt")},
    {"Relu", AS("Relu")},
    {"Sigmoid", AS("Sigmoid")},
    {"Tanh", AS("Tanh")},
    {"Exp", LowerExp},
    {"AddN", LowerAddN},
    {"BiasAdd", LowerBiasAdd},
    {"AscendQuant", LowerQuant},
    {"AscendDequant", LowerDequant},
    {"Adds", [](Lowering& c) { return WithScalar(c, "Add", c.input(0), c.attrs.Float("value")); }},
    {"Muls", [](Lowering& c) { return WithScalar(c, "Mul", c.input(0), c.attrs.Float("value")); }},
    {"Cast", LowerCast},
    {"Relu6", [](Lowering& c) { return Clamp(c, c.input(0), 0, 6); }},
    {"PRelu", [](Lowering& c) { return c.Op("PRelu", {c.input(0), PerChannel(c, c.input(1))}); }},
    {"LeakyRelu",
     [](Lowering& c) {
       return c.Op("LeakyRelu", c.inputs, {{"alpha", c.attrs.Float("negative_slope")}});
     }},
    {"ClipByValue",
     [](Lowering& c) { return c.Op("Max", {c.Op("Min", {c.input(0), c.input(2)}), c.input(1)}); }},
});

}  // namespace
}  // namespace openatc
