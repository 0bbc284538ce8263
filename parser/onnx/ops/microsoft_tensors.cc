// ONNX Runtime's plain tensor operators, most of which are forerunners of standard ones.
#include <string>
#include <vector>

#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/ml.h"

namespace openatc {
namespace {

// One element, as a scalar.
Value* Single(Builder& b, Value* x) {
  return x != nullptr ? b.Op("Reshape", {x, b.Ints({})}) : nullptr;
}

Status GridSample(ImportContext& c) {
  ASSIGN_OR_RETURN(const int mode, TakeChoice(c, "mode", {"bilinear", "nearest", "bicubic"}));
  constexpr const char* kModes[] = {"linear", "nearest", "cubic"};
  c.attrs.Set("mode", kModes[mode]);
  Value* y = c.Op("GridSample", {Widened(c, c.input(0)), Widened(c, c.input(1))}, c.attrs);
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

Status Pad(ImportContext& c) {
  Value* pads = c.Op("Reshape", {c.input(1), c.Ints({-1})});
  return c.Emit("Pad", {c.input(0), pads, Single(c, c.optional_input(2))});
}

Status Range(ImportContext& c) {
  Value* delta = c.num_inputs() > 2 ? Single(c, c.input(2)) : c.Scalar(c.input(0)->dtype(), 1);
  return c.Emit("Range", {Single(c, c.input(0)), Single(c, c.input(1)), delta});
}

Status ExpandDims(ImportContext& c) {
  Value* axis = c.Op("Reshape", {c.Cast(c.input(1), DType::kI64), c.Ints({1})});
  return c.Emit("Unsqueeze", {c.input(0), axis});
}

Status Unique(ImportContext& c) {
  RefuseTheRest(c, 1);
  const std::vector<Value*> y = c.MultiOp("Unique", {c.input(0)}, 4, {{"sorted", 0}});
  return c.Return({y[0], y[2], y[3]});
}

Status MatMulInteger16(ImportContext& c) {
  const bool is_unsigned = c.input(0)->dtype() == DType::kU16 && c.input(1)->dtype() == DType::kU16;
  const DType dtype = is_unsigned ? DType::kU32 : DType::kI32;
  return c.Emit("MatMul", {c.Cast(c.input(0), dtype), c.Cast(c.input(1), dtype)});
}

// |a|^2 - 2ab + |b|^2 cancels where points are close, so it is summed in doubles.
Status CDist(ImportContext& c) {
  ASSIGN_OR_RETURN(const int metric, TakeChoice(c, "metric", {"sqeuclidean", "euclidean"}));
  RefuseTheRest(c, 2);
  Value* a = c.Cast(c.input(0), DType::kF64);
  Value* b = c.Cast(c.input(1), DType::kF64);
  Value* squares = c.Op("Add", {SumOfSquares(c, a), c.Op("Transpose", {SumOfSquares(c, b)})});
  Value* y = c.Op("Gemm", {a, b, squares}, {{"transB", 1}, {"alpha", -2.0}});
  y = c.Op("Relu", {y});
  return c.Return(c.Cast(metric == 1 ? c.Op("Sqrt", {y}) : y, c.input(0)->dtype()));
}

const OnnxImporters kRows(
    {
        {"CDist", 1, CDist, "(A:T B:T -> C:T) metric='sqeuclidean'",
         "The Euclidean distance, or its square, of each row of A from each row of B."},
        {"ExpandDims", 1, ExpandDims, "(X:T axis:i32 -> Y:T)", "Inserts an axis of size 1."},
        {"GatherND", 1, Direct, "GatherND(data:T indices:Tind -> output:T) -batch_dims"},
        {"GridSample", 1, GridSample,
         "(X:T Grid:T -> Y:T) align_corners=0 mode='bilinear' padding_mode='zeros'",
         "Samples an image at the places that a grid gives."},
        {"Inverse", 1, Direct, "Inverse()"},
        {"MatMulInteger16", 1, MatMulInteger16, "(A:T1 B:T2 -> Y:T3)",
         "Matrix product of 16-bit integers, summed in 32 bits."},
        {"Pad", 1, Pad, "Pad(data:T pads:i64 value:T? -> output:T)"},
        {"Range", 1, Range, "(start:T limit:T delta:T? -> Y:T)",
         "The numbers from start up to limit."},
        {"Trilu", 1, Direct, "Trilu(X:T k:i64? -> Y:T)"},
        {"Unique", 1, Unique, "(x:T -> y:T idx:i64 counts:i64)",
         "The distinct values in order of appearance, with places and counts."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
