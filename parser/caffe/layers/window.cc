// Layers with a sliding window: convolutions, pools and resizing.
#include <llvm/ADT/STLExtras.h>

#include <limits>

#include "base/log.h"
#include "base/quote.h"
#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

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
      "dilation group axis weight_filler bias_filler engine force_nd_im2col "
      "cudnn_convolution_algo_seeker conv_algos_override");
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
  Value* x = c.input(0);
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis + 2);
  Value* y = c.Op(is_max ? "ReduceMax" : "ReduceMean", {x, c.Ints(axes)});
  if (c.num_outputs() == 1) return c.Return(y);
  Value* mask = c.Op("ArgMax", {c.Op("Flatten", {x}, {{"axis", 2}})}, {{"axis", 1}});
  return c.Return(
      {y, c.Op("Reshape", {c.Cast(mask, DType::kF32), c.Op("Shape", {y})}, {{"allowzero", 1}})});
}

Status Pooling(Layer& c) {
  const Message param =
      c.Param("pooling_param",
              "pool pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w "
              "global_pooling round_mode ceil_mode engine");
  Value* x = c.input(0);
  RETURN_IF_ERROR(ExpectImages(x));
  const bool is_max = param.Enum("pool", {"MAX", "AVE"}, 0) == 0;
  if (!is_max || c.num_outputs() != 2) RETURN_IF_ERROR(c.CheckCounts(1, 1));
  if (param.Bool("global_pooling", false)) return GlobalPooling(c, param, is_max);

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

// The image is padded to whole bins. That is Caffe's pool, also where the image's size is free.
Value* PoolIntoBins(Layer& c, int64_t bins, bool is_max) {
  Value* x = c.input(0);
  Value* sizes = c.Op("Shape", {x}, {{"start", 2}});
  Value* kernel = c.Op("Div", {c.Op("Add", {sizes, c.Int(bins - 1)}), c.Int(bins)});
  Value* excess = c.Op("Sub", {c.Op("Mul", {kernel, c.Int(bins)}), sizes});
  Value* after = c.Op("Div", {excess, c.Int(2)});
  Value* before = c.Op("Sub", {excess, after});
  c.Require(c.Op("Less", {before, kernel}),
            Invalid("the image is too small for {} bins a side: one would hold only padding", bins)
                .Fix("lower pyramid_height, or give a larger image"));
  Value* padded =
      c.Op("Pad", {x, Join(c, {before, after}, 0),
                   c.Float(is_max ? std::numeric_limits<float>::lowest() : 0), c.Ints({2, 3})});
  const auto side = [&](int64_t axis) { return c.Op("Gather", {kernel, c.Ints({axis})}); };
  Value* cells = c.Regrouped(padded, 2, 4, {c.Ints({bins}), side(0), c.Ints({bins}), side(1)});
  return c.Op(is_max ? "ReduceMax" : "ReduceMean", {cells, c.Ints({3, 5})}, {{"keepdims", 0}});
}

// Spatial pyramid pooling: level i has 2^i bins a side.
Status Spp(Layer& c) {
  constexpr int64_t kMaxLevels = 16;
  const Message param = c.Param("spp_param", "pyramid_height pool engine");
  RETURN_IF_ERROR(c.ExpectImages());
  const bool is_max = param.Enum("pool", {"MAX", "AVE"}, 0) == 0;
  const int64_t height = param.Positive("pyramid_height");
  if (height > kMaxLevels) {
    return param.Fail(
        "pyramid_height",
        Invalid("pyramid_height is {}", height).Fix(fmt::format("give at most {}", kMaxLevels)));
  }
  if (height == 1) return c.Return(PoolIntoBins(c, 1, is_max));
  std::vector<Value*> levels;
  for (int64_t bins = 1; bins < 1 << height; bins *= 2) {
    levels.push_back(c.Op("Flatten", {PoolIntoBins(c, bins, is_max)}));
  }
  return c.Return(Join(c, levels, 1));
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

Value* Resized(Layer& c, Value* x, Value* sizes, const Attributes& attrs) {
  Value* shape = Join(c, {c.Op("Shape", {x}, {{"end", 2}}), sizes}, 0);
  return c.Op("Resize", {x, nullptr, nullptr, shape}, attrs);
}

// In one fork `scale` enlarges. In Darknet's, `stride` does, and `scale` multiplies the values.
Status Upsample(Layer& c) {
  const Message param = c.Param(
      "upsample_param",
      "scale scale_h scale_w stride stride_h stride_w pad_out_h pad_out_w upsample_h upsample_w");
  Value* x = c.input(0);
  RETURN_IF_ERROR(c.ExpectImages());
  if (c.num_inputs() == 2) return Unpool(c, param);
  RETURN_IF_ERROR(c.CheckCounts(1, 1));
  for (const char* field : {"pad_out_h", "pad_out_w"}) {
    if (!param.Has(field)) continue;
    return param.Fail(field, Invalid("{} needs a pool's mask as the second bottom", field));
  }
  const bool has_stride = param.Has("stride") || param.Has("stride_h") || param.Has("stride_w");
  const Attributes nearest = {{"coordinate_transformation_mode", "asymmetric"},
                              {"nearest_mode", "floor"}};
  if (param.Has("upsample_h") || param.Has("upsample_w")) {
    if (has_stride) {
      return param.Fail("upsample_h",
                        Invalid("it has both a stride and sizes").Fix("keep one of the two"));
    }
    return c.Return(Resized(
        c, x, c.Ints({param.Positive("upsample_h"), param.Positive("upsample_w")}), nearest));
  }
  const std::string stem = has_stride ? "stride" : "scale";
  std::vector<float> scales = {1, 1};
  for (const int64_t size : WindowSizes(param, stem, stem, 2, 2)) {
    scales.push_back(static_cast<float>(size));
  }
  if (!has_stride && scales[2] == 1 && scales[3] == 1) {
    return param.Fail("scale", Invalid("forks of Caffe disagree on what scale: 1 alone means")
                                   .Fix("add the factor of the size, as in stride: 2"));
  }
  Value* y = c.Op("Resize", {x, nullptr, c.Constant(Tensor::Of<float>({4}, scales))}, nearest);
  const double gain = has_stride ? param.Float("scale", 1) : 1;
  return c.Return(gain == 1 ? y : c.Op("Mul", {y, c.Float(gain)}));
}

// The factors apply to the gaps between pixels, and one of them alone overrides the sizes.
Value* InterpSizes(Layer& c, const Message& param, Value* x) {
  const bool has_sizes = param.Has("height") || param.Has("width");
  const bool shrinks = param.Has("shrink_factor");
  const bool zooms = param.Has("zoom_factor");
  if (c.num_inputs() == 2) {
    if (!has_sizes && !shrinks && !zooms) return c.Op("Shape", {c.input(1)}, {{"start", 2}});
    return c.Fail(
        Invalid("both interp_param and a second bottom give the size").Fix("keep one of the two"));
  }
  if (shrinks == zooms && (has_sizes || !zooms)) {
    return c.Ints({param.Positive("height"), param.Positive("width")});
  }
  Value* gaps = c.Op("Sub", {c.Op("Shape", {x}, {{"start", 2}}), c.Int(1)});
  gaps = c.Op("Div", {gaps, c.Int(param.Positive("shrink_factor", 1))});
  return c.Op("Add", {c.Op("Mul", {gaps, c.Int(param.Positive("zoom_factor", 1))}), c.Int(1)});
}

// Bilinear, from DeepLab and PSPNet.
Status Interp(Layer& c) {
  const Message param =
      c.Param("interp_param", "height width zoom_factor shrink_factor pad_beg pad_end");
  if (c.num_inputs() != 2) RETURN_IF_ERROR(c.CheckCounts(1, 1));
  RETURN_IF_ERROR(c.ExpectImages());
  Value* x = c.input(0);
  const int64_t begin = param.Int("pad_beg", 0);
  const int64_t end = param.Int("pad_end", 0);
  if (begin > 0 || end > 0) {
    return param.Fail(begin > 0 ? "pad_beg" : "pad_end",
                      Invalid("the layer can crop, but not pad").Fix("give 0 or less"));
  }
  if (begin < 0 || end < 0) x = c.Op("Pad", {x, c.Ints({0, 0, begin, begin, 0, 0, end, end})});
  return c.Return(
      Resized(c, x, InterpSizes(c, param, x),
              {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}));
}

const LayerImporters kRows({
    {"Convolution", Row<Convolution, kAny, kAny>},
    {"ConvolutionDepthwise", Row<Convolution, kAny, kAny>},
    {"Deconvolution", Row<Convolution, kAny, kAny>},
    {"DepthwiseConvolution", Row<Convolution, kAny, kAny>},
    {"Interp", Row<Interp, kAny>},
    {"Pooling", Row<Pooling, 1, kAny>},
    {"SPP", Row<Spp>},
    {"Upsample", Row<Upsample, kAny>},
});

}  // namespace
}  // namespace openatc::caffe
