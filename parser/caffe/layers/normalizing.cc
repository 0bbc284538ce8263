// Layers that normalise.
#include <algorithm>

#include "base/log.h"
#include "base/quote.h"
#include "parser/caffe/layer.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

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

// `blobs` are the scale, the bias, the mean and the variance.
Status NormalizeChannels(Layer& c, ArrayRef<Tensor> blobs, double epsilon, bool uses_batch,
                         std::string_view remedy) {
  if (uses_batch) {
    Warn(
        fmt::format("layer {} normalises each batch by its own statistics, as in training; {} for "
                    "the learned ones",
                    Quote(c.name), remedy));
  }
  std::vector<Value*> inputs = {c.input(0)};
  for (const Tensor& blob : blobs) inputs.push_back(c.Constant(blob));
  return c.Return(
      c.Op("BatchNormalization", inputs, {{"epsilon", epsilon}, {"training_mode", uses_batch}}));
}

Tensor FilledLike(const Tensor& blob, float value) {
  return Tensor::Of<float>(blob.dims(), std::vector(blob.size(), value));
}

// NVCaffe before 0.16, and so DIGITS, stored the scale and the bias first, and the counter last.
bool HasDigitsOrder(ArrayRef<Blob> blobs) {
  return blobs.size() == 5 && blobs[4].values.size() == 1 && blobs[2].values.size() > 1;
}

// NVCaffe keeps averages, so its counter is unused. Only the phase decides whether they apply.
Status ScaledBatchNorm(Layer& c, const Message& param) {
  const bool is_old = HasDigitsOrder(c.stored_blobs());
  std::vector<Shape> shapes(5, {c.input(0)->shape()[1]});
  shapes[is_old ? 4 : 2] = {1};
  ASSIGN_OR_RETURN(std::vector<Tensor> blobs, c.Blobs(shapes));
  if (!is_old) std::ranges::rotate(blobs, blobs.begin() + 3);
  blobs.pop_back();
  return NormalizeChannels(c, blobs, std::max(param.Float("eps", 0), 1e-5), c.is_training(),
                           "remove phase");
}

// The file has running sums, and the total weight of their terms.
Status BatchNorm(Layer& c) {
  const Message param = c.Param(
      "batch_norm_param",
      "use_global_stats moving_average_fraction eps engine scale_bias scale_filler bias_filler");
  if (param.Bool("scale_bias", false) || param.Has("scale_filler") || param.Has("bias_filler") ||
      HasDigitsOrder(c.stored_blobs())) {
    return ScaledBatchNorm(c, param);
  }
  if (c.stored_blobs().size() == 5) {
    return Invalid("the weights have NVCaffe's scale and bias, but the layer does not ask for them")
        .Fix("add scale_bias: true to batch_norm_param");
  }
  const Shape channels = {c.input(0)->shape()[1]};
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs({channels, channels, Shape{1}}));
  const float total = blobs[2].data<float>()[0];
  const auto averaged = [&](const Tensor& sums) {
    std::vector<float> values = sums.values<float>();
    for (float& value : values) value *= total == 0 ? 0 : 1 / total;
    return Tensor::Of<float>(sums.dims(), values);
  };
  return NormalizeChannels(
      c, {FilledLike(blobs[0], 1), FilledLike(blobs[0], 0), averaged(blobs[0]), averaged(blobs[1])},
      param.Float("eps", 1e-5), !param.Bool("use_global_stats", !c.is_training()),
      "set use_global_stats: true");
}

// PSPNet's has a slope, a bias, a mean and a variance. SegNet's has a scale and a shift, into which
// a script has folded the statistics.
Status Bn(Layer& c) {
  const Message param = c.Param(
      "bn_param",
      "bn_mode scale_filler shift_filler slope_filler bias_filler momentum eps frozen engine");
  const Shape channels = {c.input(0)->shape()[1]};
  if (!param.Has("bn_mode") && c.stored_blobs().size() != 2) {
    ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs(std::vector(4, channels)));
    return NormalizeChannels(c, blobs, param.Float("eps", 1e-5),
                             c.is_training() && !param.Bool("frozen", false), "set frozen: true");
  }
  if (param.Enum("bn_mode", {"LEARN", "INFERENCE"}, 0) == 0) {
    return param.Fail(
        "bn_mode",
        Unsupported("without bn_mode: INFERENCE, the layer has no statistics to normalise by")
            .Fix("use the files that the fork's compute_bn_statistics.py writes"));
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> blobs, c.Blobs({channels, channels}));
  return NormalizeChannels(c,
                           {blobs[0], blobs[1], FilledLike(blobs[0], 0), FilledLike(blobs[0], 1)},
                           /*epsilon=*/0, /*uses_batch=*/false, "");
}

// The top always has four axes, and eps is added to the deviation, not to the variance.
Status Mvn(Layer& c) {
  const Message param = c.Param("mvn_param", "normalize_variance across_channels eps");
  Value* x = c.input(0);
  for (int rank = x->shape().rank(); rank < 4; ++rank) x = Unsqueezed(c, x, {-1});
  if (c.input(0)->shape().rank() > 4) return c.ExpectImages();
  Value* axes = c.Ints(param.Bool("across_channels", false) ? Dims{1, 2, 3} : Dims{2, 3});
  Value* centred = c.Op("Sub", {x, c.Op("ReduceMean", {x, axes})});
  if (!param.Bool("normalize_variance", true)) return c.Return(centred);
  Value* deviation = c.Op("Sqrt", {c.Op("ReduceMean", {c.Op("Mul", {centred, centred}), axes})});
  return c.Return(
      c.Op("Div", {centred, c.Op("Add", {deviation, c.Float(param.Float("eps", 1e-9))})}));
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

const LayerImporters kRows({
    {"BN", Row<Bn>},
    {"BatchNorm", Row<BatchNorm>},
    {"LRN", Row<Lrn>},
    {"MVN", Row<Mvn>},
    {"Normalize", Row<Normalize>},
});

}  // namespace
}  // namespace openatc::caffe
