// Layers that combine the values along an axis: products, sums and ranks.
#include <algorithm>

#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

Status InnerProduct(Layer& c) {
  const Message param = c.Param("inner_product_param",
                                "num_output bias_term axis transpose weight_filler bias_filler");
  Value* x = c.input(0);
  const int axis = c.Axis(param, "axis", 1);
  const Dim depth = x->shape().DropFront(axis).NumElements();
  const int64_t width = param.Positive("num_output");
  const bool is_transposed = param.Bool("transpose", false);
  std::vector<Shape> shapes = {is_transposed ? Shape{depth, width} : Shape{width, depth}};
  if (param.Bool("bias_term", true)) shapes.push_back({width});
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(shapes));

  const bool is_matrix = axis == 1 && x->shape().rank() == 2;
  Value* y = c.Op("Gemm",
                  {is_matrix ? x : c.Op("Flatten", {x}, {{"axis", axis}}), c.Constant(blobs[0]),
                   blobs.size() > 1 ? c.Constant(blobs[1]) : nullptr},
                  {{"transB", !is_transposed}});
  if (axis == 1) return c.Return(y);
  Value* shape = Join(c, {c.Op("Shape", {x}, {{"end", axis}}), c.Ints({width})}, 0);
  return c.Return(c.Op("Reshape", {y, shape}, {{"allowzero", 1}}));
}

Status Softmax(Layer& c) {
  // Deploy files keep it from the SoftmaxWithLoss that they were trained with.
  c.Param("loss_param", "ignore_label normalize normalization");
  const int axis = c.Axis(c.Param("softmax_param", "axis engine"), "axis", 1);
  return c.Return(c.Op("Softmax", {c.input(0)}, {{"axis", axis}}));
}

// Over all axes from `axis` on, which the top lacks.
Status Reduction(Layer& c) {
  enum Operation : uint8_t { kSum, kAbsoluteSum, kSquareSum, kMean };
  const Message param = c.Param("reduction_param", "operation axis coeff");
  const int operation =
      param.Enum("operation", {"SUM", "ASUM", "SUMSQ", "MEAN"}, 0, /*first_number=*/1);
  Dims axes;
  for (int axis = c.Axis(param, "axis", 0); axis < c.input(0)->shape().rank(); ++axis) {
    axes.push_back(axis);
  }
  Value* x = c.input(0);
  if (operation == kAbsoluteSum) x = c.Op("Abs", {x});
  if (operation == kSquareSum) x = c.Op("Mul", {x, x});
  Value* y =
      c.Op(operation == kMean ? "ReduceMean" : "ReduceSum", {x, c.Ints(axes)}, {{"keepdims", 0}});
  const double coeff = param.Float("coeff", 1);
  return c.Return(coeff == 1 ? y : c.Op("Mul", {y, c.Float(coeff)}));
}

// The values, and their indices as floats. Among equal values Caffe puts the last one first.
std::pair<Value*, Value*> Largest(Layer& c, Value* x, int64_t axis, int64_t count) {
  if (count == 1) {
    Value* index = c.Op("ArgMax", {x}, {{"axis", axis}, {"select_last_index", 1}});
    return {c.Op("ReduceMax", {x, c.Ints({axis})}), c.Cast(index, DType::kF32)};
  }
  Value* reversed =
      c.Op("Slice", {x, c.Ints({-1}), c.Ints({INT64_MIN}), c.Ints({axis}), c.Ints({-1})});
  const std::vector<Value*> top =
      c.MultiOp("TopK", {reversed, c.Ints({count})}, 2, {{"axis", axis}});
  Value* last = c.Op("Sub", {SizeAlong(c, x, axis), c.Int(1)});
  return {top[0], c.Cast(c.Op("Sub", {last, top[1]}), DType::kF32)};
}

Status ArgMax(Layer& c) {
  const Message param = c.Param("argmax_param", "out_max_val top_k axis");
  Value* x = c.input(0);
  const int64_t count = param.Positive("top_k", 1);
  const bool has_values = param.Bool("out_max_val", false);
  if (param.Has("axis")) {
    const auto [values, indices] = Largest(c, x, c.Axis(param, "axis", 0), count);
    return c.Return(has_values ? values : indices);
  }
  const auto [values, indices] = Largest(c, c.Op("Flatten", {x}), 1, count);
  Dims shape = {0, has_values ? 2 : 1, count};
  shape.resize(std::max(3, x->shape().rank()), 1);
  return c.Return(
      c.Op("Reshape", {has_values ? Join(c, {indices, values}, 1) : indices, c.Ints(shape)}));
}

const LayerImporters kRows({
    {"ArgMax", Row<ArgMax>},
    {"InnerProduct", Row<InnerProduct>},
    {"Reduction", Row<Reduction>},
    {"Softmax", Row<Softmax>},
});

}  // namespace
}  // namespace openatc::caffe
