// Pools. The global ones are reductions over the spatial axes.
#include <cmath>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

Value* ReduceSpatialAxes(ImportContext& c, std::string_view reduction, Value* x) {
  Value* rank =
      x->shape().has_rank() ? c.Int(x->shape().rank()) : c.Op("Size", {c.Op("Shape", {x})});
  return c.Op(reduction, {x, c.Op("Range", {c.Int(2), rank, c.Int(1)})},
              {{"noop_with_empty_axes", 1}});
}

Status GlobalAveragePool(ImportContext& c) {
  return c.Return(ReduceSpatialAxes(c, "ReduceMean", c.input(0)));
}

Status GlobalMaxPool(ImportContext& c) {
  return c.Return(ReduceSpatialAxes(c, "ReduceMax", c.input(0)));
}

Status GlobalLpPool(ImportContext& c) {
  const double p = c.TakeFloat("p", 2.0F);
  if (!(p > 0)) return Invalid("p is {}, but must be positive", p);
  const DType dtype = c.input(0)->dtype();
  const DType wide = kHalfTypes.Has(dtype) ? DType::kF32 : dtype;
  Value* x = c.Cast(c.input(0), wide);
  if (p == 2) return c.Return(c.Cast(ReduceSpatialAxes(c, "ReduceL2", x), dtype));
  x = c.Op("Abs", {x});
  if (p == 1) return c.Return(c.Cast(ReduceSpatialAxes(c, "ReduceSum", x), dtype));
  // In units of the largest magnitude, no power overflows.
  Value* largest = ReduceSpatialAxes(c, "ReduceMax", x);
  Value* is_usable = c.Op("And", {c.Op("Greater", {largest, c.Scalar(wide, 0)}),
                                  c.Op("Less", {largest, c.Scalar(wide, HUGE_VAL)})});
  Value* unit = c.Op("Where", {is_usable, largest, c.Scalar(wide, 1)});
  Value* powers = c.Op("Pow", {c.Op("Div", {x, unit}), c.Scalar(wide, p)});
  Value* root = c.Op("Pow", {ReduceSpatialAxes(c, "ReduceSum", powers), c.Scalar(wide, 1 / p)});
  return c.Return(c.Cast(c.Op("Mul", {root, unit}), dtype));
}

const OnnxImporters kRows({
    {"AveragePool", /*since=*/1, Direct, "AveragePool() -channels_last kernel_shape:ListInt!"},
    {"GlobalAveragePool", /*since=*/1, GlobalAveragePool, "(X:T -> Y:T)",
     "The mean of each channel."},
    {"GlobalLpPool", /*since=*/1, GlobalLpPool, "(X:T -> Y:T) p=2", "The p-norm of each channel."},
    {"GlobalMaxPool", /*since=*/1, GlobalMaxPool, "(X:T -> Y:T)", "The maximum of each channel."},
    {"LpPool", /*since=*/1, Direct, "LpPool() kernel_shape:ListInt! p=2"},
    {"MaxPool", /*since=*/1, Direct, "MaxPool() -channels_last kernel_shape:ListInt!"},
    {"MaxUnpool", /*since=*/9, Direct, "MaxUnpool() -auto_pad -dilations kernel_shape:ListInt!"},
});

}  // namespace
}  // namespace openatc
