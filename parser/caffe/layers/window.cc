// Layers with a sliding window: convolutions, pools and upsampling.
#include <llvm/ADT/STLExtras.h>

#include <limits>

#include "base/log.h"
#include "base/quote.h"
#include "parser/caffe/layer.h"

namespace openatc::caffe {
namespace {

// A size for each spatial axis: from STEM_h and STEM_w, or from `field` once or for each axis.
Dims WindowSizes(const Message& param, const std::string& stem, std::string_view field, int rank,
                 std::optional<int64_t> fallback) {
  const int64_t least = stem == "pad" ? 0 : 1;
  const auto refuse = [&](std::string_view at, const Status& cause, std::string_view remedy) {
    (void)param.Fail(at, cause.Fix(remedy));
    return Dims(rank, least);
  };
  const std::string height = stem + "_h";
  const std::string width = stem + "_w";
  Dims sizes = param.Ints(field);
  if (param.Has(height) || param.Has(width)) {
    if (!sizes.empty() || rank != 2) {
      return refuse(field,
                    Invalid("{} and {} go with two spatial axes and no {}", height, width, field),
                    "keep one of the two forms");
    }
    const std::optional<int64_t> absent = least == 0 ? fallback : std::nullopt;
    sizes = {param.Int(height, absent), param.Int(width, absent)};
  }
  if (sizes.empty()) sizes = {param.Int(field, fallback)};
  if (sizes.size() == 1) sizes.resize(rank, int64_t{sizes[0]});
  if (sizes.size() != rank || llvm::any_of(sizes, [&](int64_t size) { return size < least; })) {
    return refuse(field, Invalid("{} is {}", field, ToString(sizes)),
                  fmt::format("give one size of {} or more, or one for each of the {} spatial axes",
                              least, rank));
  }
  return sizes;
}

Attributes WindowOf(const Message& param, int rank) {
  const Dims before = WindowSizes(param, "pad", "pad", rank, 0);
  Dims pads = before;
  pads.append(before);
  return {{"kernel_shape", WindowSizes(param, "kernel", "kernel_size", rank, std::nullopt)},
          {"strides", WindowSizes(param, "stride", "stride", rank, 1)},
          {"pads", pads}};
}

Status ExpectImages(const Value* x) {
  if (x->shape().rank() >= 3) return OkStatus();
  return Invalid("the bottom is {}, and needs a batch, channels and spatial axes", x->shape());
}

// Each bottom goes through the same weights to its top.
Status Convolution(Layer& c) {
  const Message param = c.Param(
      "convolution_param",
      "num_output bias_term pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w "
      "dilation group axis weight_filler bias_filler engine force_nd_im2col");
  RETURN_IF_ERROR(c.CheckCounts(kAny, c.num_inputs()));
  RETURN_IF_ERROR(ExpectImages(c.input(0)));
  if (c.Axis(param, "axis", 1) != 1) {
    return param.Fail("axis", Unsupported("the channels have to be axis 1")
                                  .Fix("join the axes before them with a Reshape layer"));
  }
  const int rank = c.input(0)->shape().rank() - 2;
  const Dim channels = c.input(0)->shape()[1];
  const int64_t filters = param.Positive("num_output");
  const bool is_depthwise = c.key.type == "ConvolutionDepthwise" && channels.is_constant();
  const int64_t group = param.Positive("group", is_depthwise ? channels.value() : 1);
  if (filters % group != 0 || (channels.is_constant() && channels.value() % group != 0)) {
    return param.Fail("group", Invalid("{} channels and {} outputs do not make {} equal groups",
                                       channels, filters, group));
  }
  Attributes attrs = WindowOf(param, rank);
  attrs.Set("dilations", WindowSizes(param, "dilation", "dilation", rank, 1));
  attrs.Set("group", group);

  const bool is_transposed = c.key.type == "Deconvolution";
  const Shape planes =
      is_transposed ? Shape{channels, filters / group} : Shape{filters, FloorDiv(channels, group)};
  std::vector<Shape> shapes = {planes.Append(Shape(attrs.Ints("kernel_shape")))};
  if (param.Bool("bias_term", true)) shapes.push_back({filters});
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(shapes));
  Value* weights = c.Constant(blobs[0]);
  Value* bias = blobs.size() > 1 ? c.Constant(blobs[1]) : nullptr;
  std::vector<Value*> tops;
  for (Value* x : c.inputs) {
    tops.push_back(c.Op(is_transposed ? "ConvTranspose" : "Conv", {x, weights, bias}, attrs));
  }
  return c.Return(tops);
}

Value* Extended(Layer& c, Value* image, Value* counts, float filler) {
  Value* none = c.Ints(Dims(image->shape().rank() + 2, 0));
  return c.Op("Pad", {image, c.Op("Concat", {none, counts}, {{"axis", 0}}), c.Float(filler)});
}

// Without padding, Caffe keeps a last window that lies wholly outside the image. ONNX drops it.
Status AddEmptyWindows(Layer& c, const Attributes& window, bool is_max, std::vector<Value*>& tops) {
  RETURN_IF_ERROR(c.status());
  Value* x = c.input(0);
  const DimsRef strides = window.Ints("strides");
  Dims slack;
  bool may_be_empty = false;
  for (const auto [kernel, stride] : llvm::zip(window.Ints("kernel_shape"), strides)) {
    const int axis = 2 + static_cast<int>(slack.size());
    may_be_empty |=
        kernel < stride && CeilDiv(x->shape()[axis] - kernel, stride) + 1 != tops[0]->shape()[axis];
    slack.push_back(2 * stride - kernel - 1);
  }
  if (!may_be_empty) return OkStatus();
  Warn(
      fmt::format("the last windows of layer {} can lie outside the image, and then give {} as "
                  "in Caffe; round_mode: FLOOR leaves them out",
                  Quote(c.name), is_max ? "-FLT_MAX" : "NaN or 0"));
  Value* sizes = c.Op("Shape", {x}, {{"start", 2}});
  Value* kept = c.Op("Shape", {tops[0]}, {{"start", 2}});
  Value* counts = c.Op("Div", {c.Op("Add", {sizes, c.Ints(slack)}), c.Ints(strides)});
  Value* missing = c.Op("Sub", {counts, kept});
  if (is_max) {
    tops[0] = Extended(c, tops[0], missing, std::numeric_limits<float>::lowest());
    if (tops.size() == 2) tops[1] = Extended(c, tops[1], missing, -1);
    return OkStatus();
  }
  // Caffe divides 0 by the window's area, which is 0 if it starts at the very edge.
  Value* gaps = c.Op("Sub", {c.Op("Mul", {kept, c.Ints(strides)}), sizes});
  Value* beyond = c.Op("Min", {missing, c.Op("Max", {gaps, c.Int(0)})});
  tops[0] = Extended(c, Extended(c, tops[0], beyond, 0), c.Op("Sub", {missing, beyond}),
                     std::numeric_limits<float>::quiet_NaN());
  return OkStatus();
}

Status GlobalPooling(Layer& c, const Message& param, bool is_max) {
  const int rank = c.input(0)->shape().rank() - 2;
  if (param.Has("kernel_size") || param.Has("kernel_h") || param.Has("kernel_w") ||
      WindowSizes(param, "pad", "pad", rank, 0) != Dims(rank, 0) ||
      WindowSizes(param, "stride", "stride", rank, 1) != Dims(rank, 1)) {
    return param.Fail("global_pooling",
                      Invalid("a global pool has no kernel, pad or stride").Fix("remove them"));
  }
  RETURN_IF_ERROR(c.CheckCounts(1, 1));
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis + 2);
  return c.Return(c.Op(is_max ? "ReduceMax" : "ReduceMean", {c.input(0), c.Ints(axes)}));
}

Status Pooling(Layer& c) {
  const Message param =
      c.Param("pooling_param",
              "pool pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w "
              "global_pooling round_mode ceil_mode engine");
  Value* x = c.input(0);
  RETURN_IF_ERROR(ExpectImages(x));
  const bool is_max = param.Enum("pool", {"MAX", "AVE"}, 0) == 0;
  if (param.Bool("global_pooling", false)) return GlobalPooling(c, param, is_max);
  if (!is_max || c.num_outputs() != 2) RETURN_IF_ERROR(c.CheckCounts(1, 1));

  Attributes attrs = WindowOf(param, x->shape().rank() - 2);
  for (const auto [kernel, pad] : llvm::zip(attrs.Ints("kernel_shape"), attrs.Ints("pads"))) {
    if (pad < kernel) continue;
    return param.Fail("pad", Invalid("a pad of {} is not below the kernel's {}", pad, kernel));
  }
  const bool rounds_up =
      param.Enum("round_mode", {"CEIL", "FLOOR"}, 0) == 0 && param.Bool("ceil_mode", true);
  const bool is_padded = llvm::any_of(attrs.Ints("pads"), [](int64_t pad) { return pad > 0; });
  attrs.Set("ceil_mode", rounds_up);
  if (!is_max) attrs.Set("count_include_pad", 1);
  std::vector<Value*> tops =
      c.MultiOp(is_max ? "MaxPool" : "AveragePool", {x}, c.num_outputs(), attrs);
  if (tops.size() == 2) {
    // The mask counts within each plane.
    Value* area = c.Op("ReduceProd", {c.Op("Shape", {x}, {{"start", 2}})});
    tops[1] = c.Cast(c.Op("Mod", {tops[1], area}), DType::kF32);
  }
  if (rounds_up && !is_padded) RETURN_IF_ERROR(AddEmptyWindows(c, attrs, is_max, tops));
  return c.Return(tops);
}

// SegNet's form: each value goes where the mask of a max pool says.
Status Unpool(Layer& c, const Message& param) {
  Value* x = c.input(0);
  Value* sizes = c.Op("Mul", {c.Op("Shape", {x}, {{"start", 2}}),
                              c.Ints(WindowSizes(param, "scale", "scale", 2, 2))});
  sizes = c.Op("Sub", {sizes, c.Ints({param.Bool("pad_out_h", false) ? 1 : 0,
                                      param.Bool("pad_out_w", false) ? 1 : 0})});
  if (param.Has("upsample_h") || param.Has("upsample_w")) {
    sizes = c.Ints({param.Positive("upsample_h"), param.Positive("upsample_w")});
  }
  Value* shape = c.Op("Concat", {c.Op("Shape", {x}, {{"end", 2}}), sizes}, {{"axis", 0}});
  const auto planes = [&](Value* image) { return c.Op("Reshape", {image, c.Ints({0, 0, -1})}); };
  Value* y = c.Op("ScatterElements",
                  {planes(c.Op("Expand", {c.Float(0), shape})),
                   planes(c.Cast(c.input(1), DType::kI64)), planes(x)},
                  {{"axis", 2}});
  return c.Return(c.Op("Reshape", {y, shape}, {{"allowzero", 1}}));
}

// In one fork `scale` enlarges. In Darknet's, `stride` does, and `scale` multiplies the values.
Status Upsample(Layer& c) {
  const Message param = c.Param(
      "upsample_param",
      "scale scale_h scale_w stride stride_h stride_w pad_out_h pad_out_w upsample_h upsample_w");
  Value* x = c.input(0);
  if (x->shape().rank() != 4) return Invalid("the bottom is {}, and needs 4 axes", x->shape());
  if (c.num_inputs() == 2) return Unpool(c, param);
  RETURN_IF_ERROR(c.CheckCounts(1, 1));
  for (const char* field : {"pad_out_h", "pad_out_w", "upsample_h", "upsample_w"}) {
    if (!param.Has(field)) continue;
    return param.Fail(field, Invalid("{} needs a pool's mask as the second bottom", field));
  }
  const bool has_stride = param.Has("stride") || param.Has("stride_h") || param.Has("stride_w");
  const std::string stem = has_stride ? "stride" : "scale";
  std::vector<float> scales = {1, 1};
  for (const int64_t size : WindowSizes(param, stem, stem, 2, 2)) {
    scales.push_back(static_cast<float>(size));
  }
  if (!has_stride && scales[2] == 1 && scales[3] == 1) {
    return param.Fail("scale", Invalid("forks of Caffe disagree on what scale: 1 alone means")
                                   .Fix("add the factor of the size, as in stride: 2"));
  }
  Value* y = c.Op("Resize", {x, nullptr, c.Constant(Tensor::Of<float>({4}, scales))},
                  {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  const double gain = has_stride ? param.Float("scale", 1) : 1;
  return c.Return(gain == 1 ? y : c.Op("Mul", {y, c.Float(gain)}));
}

const LayerImporters kRows({
    {"Convolution", Row<Convolution, kAny, kAny>},
    {"ConvolutionDepthwise", Row<Convolution, kAny, kAny>},
    {"Deconvolution", Row<Convolution, kAny, kAny>},
    {"DepthwiseConvolution", Row<Convolution, kAny, kAny>},
    {"Pooling", Row<Pooling, 1, kAny>},
    {"Upsample", Row<Upsample, kAny>},
});

}  // namespace
}  // namespace openatc::caffe
