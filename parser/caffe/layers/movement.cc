// Layers that reshape, join, cut or reorder blobs.
#include <llvm/ADT/STLExtras.h>

#include "opp/shape/computed_target.h"
#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

Status Split(Layer& c) { return c.Return(std::vector<Value*>(c.num_outputs(), c.input(0))); }

// It only keeps its bottoms from being outputs.
Status Silence(Layer& /*c*/) { return OkStatus(); }

int AxisOrOlder(Layer& c, const Message& param, std::string_view older) {
  if (param.Has(older) && param.Has("axis")) {
    c.Fail(param.Fail(older, Invalid("axis is given too").Fix("keep one of the two")));
  }
  return c.Axis(param, param.Has(older) ? older : "axis", 1);
}

Status Concat(Layer& c) {
  const Message param = c.Param("concat_param", "axis concat_dim");
  return c.Return(Join(c, c.inputs, AxisOrOlder(c, param, "concat_dim")));
}

Status Slice(Layer& c) {
  const Message param = c.Param("slice_param", "axis slice_dim slice_point");
  Value* x = c.input(0);
  const int axis = AxisOrOlder(c, param, "slice_dim");
  const Dim size = x->shape()[axis];
  const Dims points = param.Ints("slice_point");
  Value* sizes = nullptr;
  if (points.empty() && size.is_constant() && size.value() % c.num_outputs() != 0) {
    return Invalid("axis {} of {} does not make {} equal parts", axis, x->shape(), c.num_outputs())
        .Fix("give a slice_point between each two tops");
  }
  if (!points.empty()) {
    Dims lengths;
    for (size_t i = 0; i < points.size(); ++i)
      lengths.push_back(points[i] - (i > 0 ? points[i - 1] : 0));
    if (points.size() + 1 != c.num_outputs() || ProvablyAtLeast(points.back(), size) ||
        llvm::any_of(lengths, [](int64_t length) { return length < 1; })) {
      return param.Fail("slice_point", Invalid("the points {} do not cut a size of {} into {} tops",
                                               ToString(points), size, c.num_outputs())
                                           .Fix("give rising points, one between each two tops"));
    }
    sizes =
        Join(c, {c.Ints(lengths), c.Op("Sub", {SizeAlong(c, x, axis), c.Int(points.back())})}, 0);
  }
  return c.Return(c.MultiOp("Split", {x, sizes}, c.num_outputs(), {{"axis", axis}}));
}

// Puts `middle` in the place of the axes [begin, end).
Status ReplaceAxes(Layer& c, int64_t begin, int64_t end, DimsRef middle) {
  Value* x = c.input(0);
  Dims head(begin, 0);
  head.append(middle.begin(), middle.end());
  Value* shape = c.Ints(head);
  if (end < x->shape().rank()) shape = Join(c, {shape, c.Op("Shape", {x}, {{"start", end}})}, 0);
  return c.Return(AddReshape(c, x, shape));
}

Status Reshape(Layer& c) {
  const Message param = c.Param("reshape_param", "shape axis num_axes");
  const int rank = c.input(0)->shape().rank();
  const int64_t axis = param.Int("axis", 0);
  const int64_t count = param.Int("num_axes", -1);
  const int64_t begin = axis < 0 ? rank + axis + 1 : axis;
  const int64_t end = count == -1 ? rank : begin + count;
  if (begin < 0 || end < begin || end > rank) {
    return param.Fail("axis", Invalid("axis {} and num_axes {} lie outside the bottom {}", axis,
                                      count, c.input(0)->shape()));
  }
  return ReplaceAxes(c, begin, end, param.Child("shape").Knowing("dim").Ints("dim"));
}

Status Flatten(Layer& c) {
  const Message param = c.Param("flatten_param", "axis end_axis");
  const int first = c.Axis(param, "axis", 1);
  const int last = c.Axis(param, "end_axis", -1);
  if (last < first) return param.Fail("end_axis", Invalid("end_axis comes before axis"));
  if (first == 1 && last + 1 == c.input(0)->shape().rank()) {
    return c.Return(c.Op("Flatten", {c.input(0)}));
  }
  return ReplaceAxes(c, first, last + 1, {-1});
}

// The axes that `order` leaves out follow it.
Status Permute(Layer& c) {
  Dims order = c.Param("permute_param", "order").Ints("order");
  for (int axis = 0; axis < c.input(0)->shape().rank(); ++axis) {
    if (!llvm::is_contained(order, axis)) order.push_back(axis);
  }
  return c.Return(c.Op("Transpose", {c.input(0)}, {{"perm", order}}));
}

Status Crop(Layer& c) {
  const Message param = c.Param("crop_param", "axis offset");
  Value* x = c.input(0);
  const Shape& like = c.input(1)->shape();
  const int first = c.Axis(param, "axis", 2);
  const int count = x->shape().rank() - first;
  Dims offsets = param.Ints("offset");
  if (offsets.size() <= 1) offsets.resize(count, offsets.empty() ? 0 : int64_t{offsets[0]});
  bool fits = like.rank() == x->shape().rank() && offsets.size() == count;
  Dims axes;
  for (int i = 0; fits && i < count; ++i) {
    axes.push_back(first + i);
    fits = offsets[i] >= 0 &&
           !ProvablyAtLeast(like[first + i] + offsets[i], x->shape()[first + i] + 1);
  }
  if (!fits) {
    return param.Fail("offset", Invalid("{} has no part like {} at the offsets {} from axis {} on",
                                        x->shape(), like, ToString(offsets), first));
  }
  Value* sizes = c.Op("Shape", {c.input(1)}, {{"start", first}});
  Value* starts = c.Ints(offsets);
  Value* y = c.Op("Slice", {x, starts, c.Op("Add", {starts, sizes}), c.Ints(axes)});
  if (y->shape().is_static()) return c.Return(y);
  // Slice stops at the edge in silence, which this turns into an error.
  return c.Return(c.Op("Reshape", {y, Join(c, {c.Op("Shape", {x}, {{"end", first}}), sizes}, 0)},
                       {{"allowzero", 1}}));
}

Status Tile(Layer& c) {
  const Message param = c.Param("tile_param", "axis tiles");
  const int axis = c.Axis(param, "axis", 1);
  RETURN_IF_ERROR(c.status());
  Dims repeats(c.input(0)->shape().rank(), 1);
  repeats[axis] = param.Positive("tiles");
  return c.Return(c.Op("Tile", {c.input(0), c.Ints(repeats)}));
}

// `x` is cut into `pieces` from axis 1 on, and these are put in the order `perm`.
Value* Shuffled(Layer& c, int end, ArrayRef<Value*> pieces, Dims perm) {
  Value* x = c.Regrouped(c.input(0), 1, end, pieces);
  while (std::ssize(perm) < x->shape().rank()) perm.push_back(std::ssize(perm));
  return c.Op("Transpose", {x}, {{"perm", perm}});
}

// The size of the bottom's axis, over a `divisor` that has to divide it.
Value* Quotient(Layer& c, int axis, int64_t divisor, std::string_view field) {
  Value* size = SizeAlong(c, c.input(0), axis);
  const Shape& x = c.input(0)->shape();
  if (x[axis].is_constant() && x[axis].value() % divisor != 0) {
    return c.Fail(Invalid("axis {} of {} is no multiple of {}", axis, x, divisor)
                      .Fix(fmt::format("correct {}, or the size of the input", field)));
  }
  return c.Op("Div", {size, c.Int(divisor)});
}

Status ShuffleChannel(Layer& c) {
  const int64_t groups = c.Param("shuffle_channel_param", "group").Positive("group", 1);
  Value* x = c.input(0);
  if (x->shape().rank() < 2) return Invalid("the bottom is {}, and needs channels", x->shape());
  Value* y = Shuffled(c, 2, {c.Ints({groups}), Quotient(c, 1, groups, "group")}, {0, 2, 1});
  return c.Return(c.Regrouped(y, 1, 3, {SizeAlong(c, x, 1)}));
}

// YOLOv2's layer is not ONNX's SpaceToDepth. Darknet reads the bottom's memory as an image with
// fewer channels and more pixels, and takes that one apart.
Status Reorg(Layer& c) {
  const Message param = c.Param("reorg_param", "stride reverse");
  RETURN_IF_ERROR(c.ExpectImages());
  Value* x = c.input(0);
  const int64_t stride = param.Positive("stride", 2);
  if (param.Bool("reverse", false)) {
    return c.Return(c.Op("DepthToSpace", {x}, {{"blocksize", stride}}));
  }
  Value* step = c.Ints({stride});
  Value* planes = Quotient(c, 1, stride * stride, "stride");
  Value* y = Shuffled(c, 4, {planes, SizeAlong(c, x, 2), step, SizeAlong(c, x, 3), step},
                      {0, 3, 5, 1, 2, 4});
  Value* channels = c.Op("Mul", {SizeAlong(c, x, 1), c.Int(stride * stride)});
  return c.Return(c.Regrouped(
      y, 1, 6, {channels, Quotient(c, 2, stride, "stride"), Quotient(c, 3, stride, "stride")}));
}

// The bottom has the numbers of rows, as floats.
Status Embed(Layer& c) {
  const Message param =
      c.Param("embed_param", "num_output input_dim bias_term weight_filler bias_filler");
  const int64_t width = param.Positive("num_output");
  std::vector<Shape> shapes = {{param.Positive("input_dim"), width}};
  if (param.Bool("bias_term", true)) shapes.push_back({width});
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(shapes));
  // Gather would count from the end.
  c.Require(c.Op("GreaterOrEqual", {c.input(0), c.Float(0)}),
            Invalid("an index is negative").Fix("give indices from 0 to input_dim - 1"));
  Value* y = c.Op("Gather", {c.Constant(blobs[0]), c.Cast(c.input(0), DType::kI64)});
  return c.Return(blobs.size() > 1 ? c.Op("Add", {y, c.Constant(blobs[1])}) : y);
}

const LayerImporters kRows({
    {"Concat", Row<Concat, kAny>},
    {"Crop", Row<Crop, 2>},
    {"Embed", Row<Embed>},
    {"Flatten", Row<Flatten>},
    {"Permute", Row<Permute>},
    {"Reorg", Row<Reorg>},
    {"Reshape", Row<Reshape>},
    {"ShuffleChannel", Row<ShuffleChannel>},
    {"Silence", Row<Silence, kAny, 0>},
    {"Slice", Row<Slice, 1, kAny>},
    {"Split", Row<Split, 1, kAny>},
    {"Tile", Row<Tile>},
});

}  // namespace
}  // namespace openatc::caffe
