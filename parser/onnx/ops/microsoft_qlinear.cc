// ONNX Runtime's operators on quantised bytes. Each is a float operator between DequantizeLinear
// and QuantizeLinear, which the compiler then lowers like any other such group.
#include <numeric>
#include <vector>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// A list would quietly be applied along axis 1.
Value* Scale(ImportContext& c, int index) {
  Value* scale = c.input(index);
  if (!ProvablyDiffer(scale->shape().NumElements(), 1)) return c.Op("Reshape", {scale, c.Ints({})});
  return c.Fail(Invalid("the scale in input {} has shape {}", index, scale->shape())
                    .Fix("give one scale for the whole tensor"));
}

// The tensor at `index` is followed by its scale and its optional zero point.
Value* Real(ImportContext& c, int index) {
  return c.Op("DequantizeLinear",
              {c.input(index), Scale(c, index + 1), c.optional_input(index + 2)});
}

// The result's scale is at `index`, and its type is that of the input `like`.
Status ReturnLevels(ImportContext& c, Value* real, int index, int like = 0) {
  return c.Return(c.Op("QuantizeLinear", {real, Scale(c, index), c.optional_input(index + 1)},
                       {{"output_dtype", c.input(like)->dtype()}}));
}

Status Binary(ImportContext& c, std::string_view op) {
  return ReturnLevels(c, c.Op(op, {Real(c, 0), Real(c, 3)}), 6);
}

Status Unary(ImportContext& c, std::string_view op) {
  return ReturnLevels(c, c.Op(op, {Real(c, 0)}, c.attrs), 3);
}

Status QLinearConcat(ImportContext& c) {
  if (c.num_inputs() < 5 || c.num_inputs() % 3 != 2) {
    return Invalid("there are {} inputs", c.num_inputs())
        .Fix("give the result's scale and zero point, then each tensor with its own two");
  }
  std::vector<Value*> parts;
  for (int i = 2; i < c.num_inputs(); i += 3) parts.push_back(Real(c, i));
  return ReturnLevels(c, c.Op("Concat", parts, c.attrs), 0, /*like=*/2);
}

Status Average(ImportContext& c, bool is_global) {
  const bool is_channels_last = c.TakeInt("channels_last", 0) != 0;
  Value* x = Real(c, 0);
  RETURN_IF_ERROR(c.status());
  const int rank = x->shape().rank();
  if (rank < 3) {
    return Invalid("the input {} must have a known rank of 3 or more", x->shape())
        .Fix("give the input's shape with --input_shape");
  }
  Attributes attrs = c.attrs;
  attrs.Set("channels_last", is_channels_last);
  if (!is_global) return ReturnLevels(c, c.Op("AveragePool", {x}, attrs), 3);
  Dims axes(rank - 2);
  std::iota(axes.begin(), axes.end(), is_channels_last ? 1 : 2);
  return ReturnLevels(c, c.Op("ReduceMean", {x, c.Ints(axes)}, c.attrs), 3);
}

Status QLinearSoftmax(ImportContext& c) {
  const int64_t axis = c.TakeInt("axis", -1);
  Value* x = Real(c, 0);
  if (c.TakeInt("opset") >= 13) return ReturnLevels(c, c.Op("Softmax", {x}, {{"axis", axis}}), 3);
  // Until then, all axes from `axis` on counted as one.
  Value* rows = c.Op("Softmax", {c.Op("Flatten", {x}, {{"axis", axis}})}, {{"axis", -1}});
  return ReturnLevels(c, c.Op("Reshape", {rows, c.Op("Shape", {x})}, {{"allowzero", 1}}), 3);
}

Status QLinearWhere(ImportContext& c) {
  return ReturnLevels(c, c.Op("Where", {c.input(0), Real(c, 1), Real(c, 4)}), 7, /*like=*/1);
}

constexpr std::string_view kBinarySignature =
    "(A:T A_scale:f32 A_zero_point:T? B:T B_scale:f32 B_zero_point:T? C_scale:f32 C_zero_point:T? "
    "-> C:T)";

const OnnxImporters kRows(
    {
        {"DequantizeLinear", 1, Direct, "(x:T1 x_scale:T2 x_zero_point:T1? -> y:T2) axis:Int",
         "(x - zero_point) * scale."},
        {"QLinearAdd", 1, [](ImportContext& c) { return Binary(c, "Add"); }, kBinarySignature,
         "Add, from quantised tensors to a quantised one."},
        {"QLinearAveragePool", 1, [](ImportContext& c) { return Average(c, false); },
         "AveragePool(X:T x_scale:f32 x_zero_point:T? y_scale:f32 y_zero_point:T? -> Y:T) "
         "-dilations kernel_shape:ListInt!",
         "AveragePool, from a quantised tensor to a quantised one."},
        {"QLinearConcat", 1, QLinearConcat,
         "(Y_scale:f32 Y_zero_point:T8 inputs:TV* -> Y:T8) axis:Int!",
         "Concat of quantised tensors, each followed by its scale and zero point."},
        {"QLinearGlobalAveragePool", 1, [](ImportContext& c) { return Average(c, true); },
         "(X:T x_scale:f32 x_zero_point:T y_scale:f32 y_zero_point:T -> Y:T) channels_last=0",
         "GlobalAveragePool, from a quantised tensor to a quantised one."},
        {"QLinearLeakyRelu", 1, [](ImportContext& c) { return Unary(c, "LeakyRelu"); },
         "(X:T X_scale:f32 X_zero_point:T? Y_scale:f32 Y_zero_point:T? -> Y:T) alpha=0.01",
         "LeakyRelu, from a quantised tensor to a quantised one."},
        {"QLinearMul", 1, [](ImportContext& c) { return Binary(c, "Mul"); }, kBinarySignature,
         "Mul, from quantised tensors to a quantised one."},
        {"QLinearSigmoid", 1, [](ImportContext& c) { return Unary(c, "Sigmoid"); },
         "(X:T X_scale:f32 X_zero_point:T? Y_scale:f32 Y_zero_point:T? -> Y:T)",
         "Sigmoid, from a quantised tensor to a quantised one."},
        {"QLinearSoftmax", 1, QLinearSoftmax,
         "(X:T X_scale:f32 x_zero_point:T? y_scale:f32 y_zero_point:T -> Y:T) axis=-1 opset:Int!",
         "Softmax, from a quantised tensor to a quantised one."},
        {"QLinearWhere", 1, QLinearWhere,
         "(condition:bool X:T x_scale:f32 x_zero_point:T Y:T y_scale:f32 y_zero_point:T "
         "z_scale:f32 z_zero_point:T -> Z:T)",
         "Where, from quantised tensors to a quantised one."},
        {"QuantizeLinear", 1, Direct, "(x:T1 y_scale:T1 y_zero_point:T2? -> y:T2) axis:Int",
         "round(x / scale) + zero_point, saturated to a narrow type."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
