// Layers that combine the values along an axis: products, normalisations and ranks.
#include <algorithm>

#include "base/log.h"
#include "base/quote.h"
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
  const int axis = c.Axis(c.Param("softmax_param", "axis engine"), "axis", 1);
  return c.Return(c.Op("Softmax", {c.input(0)}, {{"axis", axis}}));
}

Status Lrn(Layer& c) {
  const Message param = c.Param("lrn_param", "local_size alpha beta k norm_region engine");
  Value* x = c.input(0);
  const int64_t size = param.Positive("local_size", 5);
  if (size % 2 == 0) {
    return param.Fail("local_size", Invalid("local_size is {}", size).Fix("give an odd size"));
  }
  const double alpha = param.Float("alpha", 1);
  const double beta = param.Float("beta", 0.75);
  if (param.Enum("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}, 0) == 0) {
    return c.Return(
        c.Op("LRN", {x},
             {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", param.Float("k", 1)}}));
  }
  // Here Caffe adds 1, whatever k is.
  Value* mean = c.Op(
      "AveragePool", {c.Op("Mul", {x, x})},
      {{"kernel_shape", Dims(2, size)}, {"pads", Dims(4, size / 2)}, {"count_include_pad", 1}});
  Value* base = c.Op("Add", {c.Op("Mul", {mean, c.Float(alpha)}), c.Float(1)});
  return c.Return(c.Op("Mul", {x, c.Op("Pow", {base, c.Float(-beta)})}));
}

// The file has running sums, and the total weight of their terms.
Status BatchNorm(Layer& c) {
  const Message param =
      c.Param("batch_norm_param", "use_global_stats moving_average_fraction eps engine");
  const Shape channels = {c.input(0)->shape()[1]};
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs({channels, channels, Shape{1}}));
  const float total = blobs[2].data<float>()[0];
  const auto averaged = [&](const Tensor& sums) {
    std::vector<float> values = sums.values<float>();
    for (float& value : values) value *= total == 0 ? 0 : 1 / total;
    return c.Constant(Tensor::Of<float>(sums.dims(), values));
  };
  const auto filled = [&](float value) {
    return c.Constant(Tensor::Of<float>(blobs[0].dims(), std::vector(blobs[0].size(), value)));
  };
  const bool uses_batch = !param.Bool("use_global_stats", !c.is_training());
  if (uses_batch) {
    Warn(
        fmt::format("layer {} normalises each batch by its own statistics, as in training; set "
                    "use_global_stats: true for the learned ones",
                    Quote(c.name)));
  }
  return c.Return(c.Op("BatchNormalization",
                       {c.input(0), filled(1), filled(0), averaged(blobs[0]), averaged(blobs[1])},
                       {{"epsilon", param.Float("eps", 1e-5)}, {"training_mode", uses_batch}}));
}

// From the fork that SSD is written in.
Status Normalize(Layer& c) {
  const Message param = c.Param("norm_param", "across_spatial channel_shared eps scale_filler");
  Value* x = c.input(0);
  const int rank = x->shape().rank();
  if (rank < 2) return Invalid("the bottom is {}, and needs channels", x->shape());
  const Shape gains = param.Bool("channel_shared", true) ? Shape() : Shape{x->shape()[1]};
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(gains));
  Dims axes = {1};
  while (axes.back() + 1 < rank && param.Bool("across_spatial", true))
    axes.push_back(axes.back() + 1);
  Value* squares = c.Op("ReduceSum", {c.Op("Mul", {x, x}), c.Ints(axes)});
  Value* norm = c.Op("Sqrt", {c.Op("Add", {squares, c.Float(param.Float("eps", 1e-10))})});
  Dims dims(rank - 1, 1);
  dims[0] = blobs[0].size();
  return c.Return(c.Op("Mul", {c.Op("Div", {x, norm}), c.Constant(blobs[0].Reshaped(dims))}));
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
    {"BatchNorm", Row<BatchNorm>},
    {"InnerProduct", Row<InnerProduct>},
    {"LRN", Row<Lrn>},
    {"Normalize", Row<Normalize>},
    {"Softmax", Row<Softmax>},
});

}  // namespace
}  // namespace openatc::caffe
