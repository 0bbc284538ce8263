#include "feeds/image_sample.h"

#include <libexif/exif-data.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "base/file_kind.h"
#include "base/quote.h"
#include "graph/types.h"
#include "opp/image/files/image_file.h"
#include "register/lookup/registry.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

// The decoder refuses those of the last line by name, where skipping them would thin the data out.
constexpr std::string_view kImageSuffixes[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png",
                                               ".bmp",                                            //
                                               ".gif", ".webp", ".pbm", ".pgm",  ".ppm", ".pnm",  //
                                               ".tif", ".tiff", ".jp2", ".heic", ".avif"};

// Runs a built-in operator. An undefined tensor is an input left out.
Result<Tensor> Apply(std::string_view op, ArrayRef<Tensor> tensors, Attributes attrs) {
  Graph graph;
  std::vector<Value*> inputs;
  for (const Tensor& tensor : tensors) {
    inputs.push_back(tensor.defined() ? graph.AddConstant(tensor) : nullptr);
  }
  Node& node = *graph.AddNode(OpSet::kBuiltin, op, inputs, 1);
  node.attrs = std::move(attrs);
  node.def = FindBuiltIn(op);
  RETURN_IF_ERROR(Conform(*node.def, node));
  ASSIGN_OR_RETURN(const std::vector<Datum> results, Evaluate(node, OperandsOf(node)));
  return results[0].tensor();
}

struct ImageShape {
  bool is_channels_last = false;
  int64_t channels = 0;
  Dim height;
  Dim width;
};

Result<ImageShape> ImageShapeOf(const Type& input, bool is_channels_last) {
  const Shape& shape = input.shape;
  const auto are_channels = [](Dim dim) { return dim == 1 || dim == 3; };
  if (input.is_tensor() && (shape.rank() == 3 || shape.rank() == 4) &&
      (kFloatTypes.Has(input.dtype) || input.dtype == DType::kU8)) {
    if (!is_channels_last && are_channels(shape[-3])) {
      return ImageShape{false, shape[-3].value(), shape[-2], shape[-1]};
    }
    if (are_channels(shape[-1])) return ImageShape{true, shape[-1].value(), shape[-3], shape[-2]};
  }
  return Invalid("an image cannot stand for {}", input)
      .Fix("give .npy files; images suit float or uint8 inputs of 1 or 3 channels");
}

// The height and width to which an image is scaled, before its middle is cut out.
Dims ScaledSize(const Tensor& image, const ImageShape& shape, const ImageFit& rule) {
  const Dim wanted[] = {shape.height, shape.width};
  double factor = static_cast<double>(rule.shorter_side) /
                  static_cast<double>(std::min(image.dim(0), image.dim(1)));
  for (const int axis : {0, 1}) {
    if (!wanted[axis].is_constant()) continue;
    factor = std::max(
        factor, static_cast<double>(wanted[axis].value()) / static_cast<double>(image.dim(axis)));
  }
  Dims size;
  for (const int axis : {0, 1}) {
    const double length = static_cast<double>(image.dim(axis)) * (factor > 0 ? factor : 1);
    size.push_back(!rule.crops && wanted[axis].is_constant()
                       ? wanted[axis].value()
                       : std::max<int64_t>(1, std::llround(length)));
  }
  return size;
}

Result<std::vector<double>> ForEachChannel(const std::vector<double>& numbers, int64_t channels,
                                           double neutral, std::string_view flag) {
  if (std::ssize(numbers) == channels) return numbers;
  if (numbers.size() <= 1) return std::vector(channels, numbers.empty() ? neutral : numbers[0]);
  return Invalid("{} has {} numbers, for {} channels", flag, numbers.size(), channels)
      .Fix("give one number, or one for each channel");
}

// EXIF's number for how the stored pixels are turned and mirrored. 1 is upright.
int OrientationOf(llvm::StringRef exif) {
  const llvm::StringRef mark("Exif\0\0", 6);  // which libexif needs, and some files have
  const std::string block = (exif.startswith(mark) ? "" : mark.str()) + exif.str();
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  if (data == nullptr) throw std::bad_alloc();
  exif_data_load_data(data.get(), reinterpret_cast<const uint8_t*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Result<Tensor> UprightFloats(const Image& image) {
  const int orientation = OrientationOf(image.exif);
  const auto is_in = [&](ArrayRef<int> list) { return llvm::is_contained(list, orientation); };
  const bool flips_rows = is_in({3, 4, 6, 7});
  const bool flips_columns = is_in({2, 3, 7, 8});
  const bool transposes = is_in({5, 6, 7, 8});
  const int64_t height = image.pixels.dim(0);
  const int64_t width = image.pixels.dim(1);
  const int64_t channels = image.pixels.dim(2);
  ASSIGN_OR_RETURN(Tensor upright,
                   Tensor::Allocate(DType::kF32, {transposes ? width : height,
                                                  transposes ? height : width, channels}));
  const auto* pixel = image.pixels.data<uint8_t>();
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column, pixel += channels) {
      const int64_t y = flips_rows ? height - 1 - row : row;
      const int64_t x = flips_columns ? width - 1 - column : column;
      const int64_t place = transposes ? (x * height) + y : (y * width) + x;
      std::copy_n(pixel, channels, upright.data<float>() + (place * channels));
    }
  }
  return upright;
}

// Such an input has the shape of a grey or an RGB image, and other values.
Status RefuseYuv(const ImageTarget& target) {
  if (!target.is_yuv) return OkStatus();
  return Invalid("input {} takes YUV, which an image file does not give", Quote(target.input->name))
      .Fix("save the samples as the model takes them, in .npy or .yuv files");
}

// Pixels of 0 to 255 would ruin the results, or the ranges, of a model that expects 0 to 1.
Status RequireScale(const ImageTarget& target, const ImageOptions& options,
                    std::string_view flags) {
  if (target.input->dtype() == DType::kU8 || target.scales_pixels || !options.mean.empty() ||
      !options.scale.empty()) {
    return OkStatus();
  }
  return Invalid("input {} takes floats, and no flag says how pixels of 0 to 255 become those",
                 Quote(target.input->name))
      .Fix(fmt::format("add the flags for what the model was trained on:\n"
                       "           0 to 1    {0}_scale=1/255\n"
                       "           -1 to 1   {0}_mean=127.5 {0}_scale=1/127.5\n"
                       "           ImageNet  {0}_mean=123.675,116.28,103.53 "
                       "{0}_scale=1/58.395,1/57.12,1/57.375\n"
                       "           0 to 255  {0}_scale=1",
                       flags));
}

Result<Tensor> ToBytes(const Tensor& pixels) {
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DType::kU8, pixels.dims()));
  llvm::transform(pixels.values<float>(), bytes.data<uint8_t>(), [](float pixel) {
    return static_cast<uint8_t>(std::clamp(pixel + 0.5F, 0.0F, 255.0F));
  });
  return bytes;
}

}  // namespace

bool IsImageName(const std::string& path) {
  return llvm::any_of(kImageSuffixes, [&](std::string_view suffix) {
    return llvm::StringRef(path).endswith_insensitive(suffix);
  });
}

ImageTarget ImageTarget::Of(const Program& program, size_t index) {
  using enum ImageInput::Pixels;
  const std::vector<int>& formats = program.input_formats;
  ImageTarget target = {
      .input = program.graph->inputs()[index],
      .is_channels_last = index < formats.size() && formats[index] == ge::FORMAT_NHWC};
  for (const ImageInput& image : program.image_inputs) {
    if (image.input != index) continue;
    target.is_bgr = image.pixels == kBgr;
    target.is_yuv = image.pixels == kYuv444 || image.pixels == kNv12;
  }
  return target;
}

Result<Tensor> ImageAsSample(std::string_view file, const ImageTarget& target,
                             const ImageOptions& options, std::string_view flags) {
  if (const std::optional<FileKind> kind = RecognizeFile(file); kind && kind->is_placeholder()) {
    return kind->InsteadOf("an image");
  }
  const Value& input = *target.input;
  const ImageFit fit = options.fit.value_or(ImageFit());
  ASSIGN_OR_RETURN(ImageShape shape, ImageShapeOf(input.type, target.is_channels_last));
  if (fit.height > 0 && !shape.height.is_constant()) shape.height = fit.height;
  if (fit.width > 0 && !shape.width.is_constant()) shape.width = fit.width;
  const int64_t channels = shape.channels;
  ASSIGN_OR_RETURN(const auto mean,
                   ForEachChannel(options.mean, channels, 0, fmt::format("{}_mean", flags)));
  ASSIGN_OR_RETURN(const auto scale,
                   ForEachChannel(options.scale, channels, 1, fmt::format("{}_scale", flags)));
  const PixelFormat color =
      options.is_bgr.value_or(target.is_bgr) ? PixelFormat::kBgr : PixelFormat::kRgb;
  ASSIGN_OR_RETURN(const Image stored,
                   DecodeImage(file, channels == 1 ? PixelFormat::kGray : color));
  RETURN_IF_ERROR(RefuseYuv(target));
  RETURN_IF_ERROR(RequireScale(target, options, flags));

  ASSIGN_OR_RETURN(Tensor image, UprightFloats(stored));
  const Dims size = ScaledSize(image, shape, fit);
  ASSIGN_OR_RETURN(
      image,
      Apply("Resize", {image, Tensor(), Tensor(), Tensor::OfInts(size)},
            {{"axes", Dims{0, 1}}, {"mode", "linear"}, {"antialias", 1}, {"exclude_outside", 1}}));

  const int64_t height = shape.height.is_constant() ? shape.height.value() : size[0];
  const int64_t width = shape.width.is_constant() ? shape.width.value() : size[1];
  const int64_t top = (size[0] - height) / 2;
  const int64_t left = (size[1] - width) / 2;
  ASSIGN_OR_RETURN(Tensor cropped, Tensor::Allocate(DType::kF32, {1, height, width, channels}));
  auto* out = cropped.data<float>();
  for (int64_t row = top; row < top + height; ++row) {
    const float* in = image.data<float>() + (((row * size[1]) + left) * channels);
    for (int64_t i = 0; i < width * channels; ++i) {
      *out++ = static_cast<float>((std::rint(in[i]) - mean[i % channels]) * scale[i % channels]);
    }
  }
  ASSIGN_OR_RETURN(cropped, input.dtype() == DType::kU8 ? ToBytes(cropped) : cropped);
  if (shape.is_channels_last) return cropped;
  return Apply("Transpose", {cropped}, {{"perm", Dims{0, 3, 1, 2}}});
}

}  // namespace openatc
