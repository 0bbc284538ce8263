// Importers of the quantised operators. The QLinear ones are integer sums that are then rescaled.
#include <algorithm>
#include <numeric>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// The inputs that QLinearMatMul and QLinearConv share, with the scales as f32.
struct QLinear {
  explicit QLinear(ImportContext& c)
      : a(c.input(0)),
        a_scale(Scale(c, 1)),
        a_zero_point(c.input(2)),
        b(c.input(3)),
        b_scale(Scale(c, 4)),
        b_zero_point(c.input(5)),
        y_scale(Scale(c, 6)),
        y_zero_point(c.input(7)) {}

  // A scale of shape [1] must not add an axis to a result.
  static Value* Scale(ImportContext& c, int index) {
    Value* scale = c.Cast(c.input(index), DType::kF32);
    if (scale->shape().rank() <= 0 || scale->shape().NumElements() != 1) return scale;
    return c.Op("Reshape", {scale, c.Ints({})});
  }

  // `sums` count in units of a_scale * b_scale.
  Value* Requantize(ImportContext& c, Value* sums) const {
    Value* factor = c.Op("Div", {c.Op("Mul", {a_scale, b_scale}), y_scale});
    Value* levels = c.Op("Mul", {c.Cast(sums, DType::kF32), factor});
    return c.Op("QuantizeLinear", {levels, c.Scalar(DType::kF32, 1), y_zero_point});
  }

  Value* a;
  Value* a_scale;
  Value* a_zero_point;
  Value* b;
  Value* b_scale;
  Value* b_zero_point;
  Value* y_scale;
  Value* y_zero_point;
};

// Turns a vector into a column, followed by `count` axes of size 1.
Value* AppendAxes(ImportContext& c, Value* vector, int count) {
  if (vector->shape().rank() != 1 || count <= 0) return vector;
  Dims axes(count);
  std::iota(axes.begin(), axes.end(), 1);
  return c.Op("Unsqueeze", {vector, c.Ints(axes)});
}

Value* Centred(ImportContext& c, Value* x, Value* zero_point) {
  return c.Op("Sub", {c.Cast(x, DType::kF32), c.Cast(zero_point, DType::kF32)});
}

// Broadcasting would quietly apply any other scale along the wrong axis.
Status CheckSingle(const Value& scale, std::string_view name) {
  if (!ProvablyDiffer(scale.shape().NumElements(), 1)) return OkStatus();
  return Invalid("{} has shape {}", name, scale.shape()).Fix("give one scale for the whole tensor");
}

Status QLinearMatMul(ImportContext& c) {
  QLinear q(c);
  RETURN_IF_ERROR(CheckSingle(*q.y_scale, "y_scale"));
  if (q.b->shape().rank() != 1) q.a_scale = AppendAxes(c, q.a_scale, 1);
  if (!kFloat8Types.Has(q.a->dtype()) && !kFloat8Types.Has(q.b->dtype())) {
    Value* sums = c.Op("MatMulInteger", {q.a, q.b, q.a_zero_point, q.b_zero_point});
    return c.Return(q.Requantize(c, sums));
  }
  Value* a_zero_point = AppendAxes(c, q.a_zero_point, q.a->shape().rank() == 1 ? 0 : 1);
  Value* sums = c.Op("MatMul", {Centred(c, q.a, a_zero_point), Centred(c, q.b, q.b_zero_point)});
  return c.Return(q.Requantize(c, sums));
}

Status QLinearConv(ImportContext& c) {
  QLinear q(c);
  RETURN_IF_ERROR(CheckSingle(*q.a_scale, "x_scale"));
  RETURN_IF_ERROR(CheckSingle(*q.y_scale, "y_scale"));
  Value* sums = c.Op("ConvInteger", {q.a, q.b, q.a_zero_point, q.b_zero_point}, c.attrs);
  RETURN_IF_ERROR(c.status());
  const int rank = std::max(q.a->shape().rank(), q.b->shape().rank());
  if (rank < 0) {
    return Unsupported("neither the input nor the weights have a known rank")
        .Fix("give the input's shape with --input_shape");
  }
  if (Value* bias = c.optional_input(8)) sums = c.Op("Add", {sums, AppendAxes(c, bias, rank - 2)});
  q.b_scale = AppendAxes(c, q.b_scale, rank - 2);
  return c.Return(q.Requantize(c, sums));
}

const OnnxImporters kRows({
    {"ConvInteger", 10, Direct},
    {"DequantizeLinear", 10, Direct},
    {"DynamicQuantizeLinear", 11, Direct, "(x:f32 -> y:u8 y_scale:f32 y_zero_point:u8)"},
    {"MatMulInteger", 10, Direct},
    {"QLinearConv", 10, QLinearConv,
     "Conv(x:T1 x_scale:f32 x_zero_point:T1 w:T2 w_scale:f32 w_zero_point:T2 y_scale:f32 "
     "y_zero_point:T3 B:i32? -> y:T3)",
     "Convolution from quantised tensors to a quantised one."},
    {"QLinearMatMul", 10, QLinearMatMul,
     "(a:T1 a_scale:TS a_zero_point:T1 b:T2 b_scale:TS b_zero_point:T2 y_scale:TS y_zero_point:T3 "
     "-> y:T3)",
     "Matrix product from quantised tensors to a quantised one."},
    {"QuantizeLinear", 10, Direct},
});

}  // namespace
}  // namespace openatc
