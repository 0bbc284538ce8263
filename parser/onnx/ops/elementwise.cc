// Importers of the operators that work element by element.
#include <numeric>

#include "parser/onnx/importer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

// Before opset 6, `consumed_inputs` was a hint about memory.
Status Plain(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  return Direct(c);
}

// Appends axes of size 1 to `operand`, so that its first axis broadcasts against `axis` of `x`.
Value* AlignAt(ImportContext& c, Value* operand, Value* x, int64_t axis) {
  const int rank = x->shape().rank();
  const int operand_rank = operand->shape().rank();
  if (operand->shape().NumElements() == 1) return operand;
  if (rank < 0 || operand_rank < 0) {
    return c.Fail(Unsupported("broadcasting from an axis needs the ranks of both inputs")
                      .Fix("give the inputs' shapes with --input_shape"));
  }
  if (axis < -rank || axis > rank || (axis < 0 ? axis + rank : axis) + operand_rank > rank) {
    return c.Fail(
        Invalid("{} does not fit into {} from axis {}", operand->shape(), x->shape(), axis)
            .Fix("correct the attribute axis"));
  }
  Dims new_axes(rank - (axis < 0 ? axis + rank : axis) - operand_rank);
  std::iota(new_axes.begin(), new_axes.end(), operand_rank);
  return new_axes.empty() ? operand : c.Op("Unsqueeze", {operand, c.Ints(new_axes)});
}

// Before opset 7, attributes said how the second input broadcasts.
template <Status (*kImport)(ImportContext&)>
Status WithBroadcastAxis(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  const bool broadcasts = c.TakeInt("broadcast", 0) != 0;
  if (const auto axis = c.Take("axis", AttrKind::kInt); axis && broadcasts) {
    Value* aligned = AlignAt(c, c.input(1), c.input(0), axis->Int());
    RETURN_IF_ERROR(c.status());
    c.inputs[1] = aligned;
  }
  return kImport(c);
}

// Before opset 7, a vector of slopes had one for each channel.
Status PReluByChannel(ImportContext& c) {
  Value* x = c.input(0);
  Value* slope = c.input(1);
  c.attrs.Erase("consumed_inputs");
  if (slope->shape().rank() == 1 && x->shape().rank() != 1) slope = AlignAt(c, slope, x, 1);
  return c.Emit("PRelu", {x, slope});
}

bool IsExactInFloat(const Value& value) {
  if (value.dtype() == DType::kF32 || SizeOf(value.dtype()) < sizeof(float)) return true;
  const Tensor* constant = value.constant();
  if (constant == nullptr || constant->size() != 1) return false;
  const double number = constant->DoubleAt(0);
  return number > -0x1p24 && number < 0x1p24 && static_cast<float>(number) == number;
}

// Our Pow has one type. Mixed ones meet in a type that holds both.
Status Pow(ImportContext& c) {
  Value* base = c.input(0);
  Value* exponent = c.input(1);
  const DType type = base->dtype();
  if (type == exponent->dtype() || !kNumberTypes.Has(type) ||
      !kNumberTypes.Has(exponent->dtype())) {
    return Direct(c);
  }
  DType common = DType::kF64;
  if (kIntegerTypes.Has(type)) {
    if (kIntegerTypes.Has(exponent->dtype())) common = DType::kI64;
  } else if (type != DType::kF64 && IsExactInFloat(*exponent)) {
    common = DType::kF32;
  }
  return c.Return(c.Cast(c.Op("Pow", {c.Cast(base, common), c.Cast(exponent, common)}), type));
}

// Applies a binary operator from left to right. Half floats round once, at the end.
Value* Fold(ImportContext& c, std::string_view op) {
  const DType type = c.input(0)->dtype();
  const DType wide = kHalfTypes.Has(type) ? DType::kF32 : type;
  Value* result = c.Cast(c.input(0), wide);
  for (int i = 1; i < c.num_inputs(); ++i) {
    Value* next = c.input(i);
    if (next->dtype() != type) {
      return c.Fail(Invalid("input {} is {}, but input 0 is {}", i, next->dtype(), type)
                        .Fix("cast the inputs to one type"));
    }
    result = c.Op(op, {result, c.Cast(next, wide)});
  }
  return result;
}

Status Sum(ImportContext& c) { return c.Return(c.Cast(Fold(c, "Add"), c.input(0)->dtype())); }

Status Extreme(ImportContext& c) {
  return c.Return(c.Cast(Fold(c, c.key.type), c.input(0)->dtype()));
}

Status Mean(ImportContext& c) {
  Value* sum = Fold(c, "Add");
  RETURN_IF_ERROR(c.status());
  Value* mean = c.Op("Div", {sum, c.Scalar(sum->dtype(), c.num_inputs())});
  return c.Return(c.Cast(mean, c.input(0)->dtype()));
}

Status ClipFromAttributes(ImportContext& c) {
  Value* x = c.input(0);
  c.attrs.Erase("consumed_inputs");
  if (!kNumberTypes.Has(x->dtype())) return Invalid("cannot clip {} values", x->dtype());
  const auto bound = [&](std::string_view name) -> Value* {
    const auto value = c.Take(name, AttrKind::kFloat);
    return value ? c.Scalar(x->dtype(), value->Float()) : nullptr;
  };
  return c.Emit("Clip", {x, bound("min"), bound("max")});
}

Status FirstSelu(ImportContext& c) {
  c.attrs.Set("alpha", c.TakeFloat("alpha", 1.6732F));
  c.attrs.Set("gamma", c.TakeFloat("gamma", 1.0507F));
  return Plain(c);
}

// For functions of real numbers that ONNX also allows on integers.
Status ThroughDouble(ImportContext& c) {
  Value* x = c.input(0);
  if (!kIntegerTypes.Has(x->dtype())) return Direct(c);
  return c.Return(c.Cast(c.Op(c.key.type, {c.Cast(x, DType::kF64)}, c.attrs), x->dtype()));
}

Status Classify(ImportContext& c) {
  Value* x = c.input(0);
  return c.Emit(c.key.type, {kFloat8Types.Has(x->dtype()) ? c.Cast(x, DType::kF32) : x});
}

// Before opset 6, `to` was the name of the type.
Status CastToNamedType(ImportContext& c) {
  constexpr std::string_view kNames[] = {"FLOAT",  "UINT8",  "INT8",   "UINT16", "INT16",
                                         "INT32",  "INT64",  "STRING", "BOOL",   "FLOAT16",
                                         "DOUBLE", "UINT32", "UINT64"};
  const Attribute* to = c.attrs.Find("to");
  if (to == nullptr || to->kind() != AttrKind::kString) return Direct(c);
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (kNames[i] != to->String()) continue;
    c.attrs.Set("to", i + 1);
    return Direct(c);
  }
  return Invalid("\"{}\" is not an element type", to->String()).Fix("use a name such as FLOAT");
}

Status CastLike(ImportContext& c) {
  c.attrs.Set("to", c.input(1)->dtype());
  return c.Emit("Cast", {c.input(0)});
}

Status Gated(ImportContext& c, std::string_view activation) {
  Value* gate = c.input(0);
  Value* linear = c.input(1);
  ExpectDims(c, linear, gate->shape(), "B");
  RETURN_IF_ERROR(c.status());
  if (gate->dtype() != linear->dtype()) {
    return Invalid("A is {}, but B is {}", gate->dtype(), linear->dtype())
        .Fix("cast the inputs to one type");
  }
  Value* y = c.Op("Mul", {c.Op(activation, {Widened(c, gate)}, c.attrs), Widened(c, linear)});
  return c.Return(c.Cast(y, gate->dtype()));
}

const OnnxImporters kRows({
    {"Abs", 1, Plain},
    {"Acos", 7, Direct},
    {"Acosh", 9, Direct},
    {"Add", 1, WithBroadcastAxis<Direct>},
    {"Add", 7, Direct},
    {"And", 1, WithBroadcastAxis<Direct>},
    {"And", 7, Direct},
    {"Asin", 7, Direct},
    {"Asinh", 9, Direct},
    {"Atan", 7, Direct},
    {"Atanh", 9, Direct},
    {"BitCast", 26, Direct},
    {"BitShift", 11, Direct},
    {"BitwiseAnd", 18, Direct},
    {"BitwiseNot", 18, Direct},
    {"BitwiseOr", 18, Direct},
    {"BitwiseXor", 18, Direct},
    {"Cast", 1, CastToNamedType},
    {"Cast", 6, Direct},
    {"CastLike", 15, CastLike, "(input:T1 target_type:T2 -> output:T2) round_mode='up' saturate=1",
     "Converts the first input to the element type of the second."},
    {"Ceil", 1, Plain},
    {"Celu", 12, Direct},
    {"Clip", 1, ClipFromAttributes},
    {"Clip", 11, Direct},
    {"Cos", 7, Direct},
    {"Cosh", 9, Direct},
    {"Div", 1, WithBroadcastAxis<Direct>},
    {"Div", 7, Direct},
    {"Elu", 1, Plain},
    {"Equal", 1, WithBroadcastAxis<Direct>},
    {"Equal", 7, Direct},
    {"Erf", 9, ThroughDouble},
    {"Exp", 1, Plain},
    {"Expm1", 29, Direct},
    {"Floor", 1, Plain},
    {"GeGLU", 29, [](ImportContext& c) { return Gated(c, "Gelu"); }, "Gelu(A:T B:T -> Y:T)",
     "Gelu(A) * B."},
    {"Gelu", 20, Direct},
    {"Greater", 1, WithBroadcastAxis<Direct>},
    {"Greater", 7, Direct},
    {"GreaterOrEqual", 12, Direct},
    {"HardSigmoid", 1, Plain},
    {"HardSwish", 14, Direct},
    {"IsInf", 10, Classify},
    {"IsNaN", 9, Classify},
    {"LeakyRelu", 1, Plain},
    {"Less", 1, WithBroadcastAxis<Direct>},
    {"Less", 7, Direct},
    {"LessOrEqual", 12, Direct},
    {"Log", 1, Plain},
    {"Log1p", 29, Direct},
    {"Max", 1, Extreme, "(data_0:T* -> max:T)"},
    {"Mean", 1, Mean, "(data_0:T* -> mean:T)", "The mean of the inputs, with broadcasting."},
    {"Min", 1, Extreme, "(data_0:T* -> min:T)"},
    {"Mish", 18, Direct},
    {"Mod", 10, Direct},
    {"Mul", 1, WithBroadcastAxis<Direct>},
    {"Mul", 7, Direct},
    {"Neg", 1, Plain},
    {"Not", 1, Direct},
    {"Or", 1, WithBroadcastAxis<Direct>},
    {"Or", 7, Direct},
    {"PRelu", 1, PReluByChannel},
    {"PRelu", 7, Direct},
    {"Pow", 1, WithBroadcastAxis<Pow>},
    {"Pow", 7, Pow},
    {"Reciprocal", 1, Plain},
    {"Relu", 1, Plain},
    {"Round", 11, Direct},
    {"Selu", 1, FirstSelu},
    {"Selu", 6, Direct},
    {"Shrink", 9, ThroughDouble},
    {"Sigmoid", 1, Plain},
    {"Sign", 9, Direct},
    {"Sin", 7, Direct},
    {"Sinh", 9, Direct},
    {"Softplus", 1, Direct},
    {"Softsign", 1, Direct},
    {"Sqrt", 1, Plain},
    {"Sub", 1, WithBroadcastAxis<Direct>},
    {"Sub", 7, Direct},
    {"Sum", 1, Sum, "(data_0:T* -> sum:T)", "The sum of the inputs, with broadcasting."},
    {"SwiGLU", 28, [](ImportContext& c) { return Gated(c, "Swish"); }, "Swish(A:T B:T -> Y:T)",
     "Swish(A) * B."},
    {"Swish", 24, Direct},
    {"Tan", 7, Direct},
    {"Tanh", 1, Plain},
    {"ThresholdedRelu", 1, Direct},
    {"Where", 9, Direct},
    {"Xor", 1, WithBroadcastAxis<Direct>},
    {"Xor", 7, Direct},
});

}  // namespace
}  // namespace openatc
