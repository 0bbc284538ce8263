#include "atc/calibrate/image_file.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/file_kind.h"
#include "register/lookup/registry.h"
#include "register/nodes/evaluate.h"

namespace openatc {
namespace {

// Runs a built-in operator. An undefined tensor is an input left out.
Result<Tensor> Apply(std::string_view op, ArrayRef<Tensor> tensors, Attributes attrs) {
  Graph graph;
  std::vector<Value*> inputs;
  for (const Tensor& tensor : tensors) {
    inputs.push_back(tensor.defined() ? graph.AddConstant(tensor) : nullptr);
  }
  Node& node = *graph.AddNode(OpSet::kBuiltin, op, inputs, 1);
  node.attrs = std::move(attrs);
  ASSIGN_OR_RETURN(const OpDef* def, DefOf(node));
  RETURN_IF_ERROR(Conform(*def, node));
  ASSIGN_OR_RETURN(const std::vector<Datum> results, Evaluate(*def, node, OperandsOf(node)));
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

}  // namespace

bool IsImageName(std::string_view path) {
  const std::string suffix = llvm::StringRef(path).rsplit('.').second.lower();
  // The decoder refuses the last few by name, which is clearer than taking them for raw data.
  constexpr std::string_view kSuffixes[] = {"jpg", "jpeg", "png", "bmp",  "ppm", "pgm",
                                            "pnm", "gif",  "tif", "tiff", "webp"};
  return llvm::is_contained(kSuffixes, suffix);
}

Result<Tensor> ParseImage(std::string_view file, const Type& input, bool is_channels_last,
                          const CompileOptions& options) {
  if (const std::optional<FileKind> kind = RecognizeFile(file); kind && kind->is_placeholder()) {
    return kind->InsteadOf("an image");
  }
  ASSIGN_OR_RETURN(const ImageShape shape, ImageShapeOf(input, is_channels_last));
  const int64_t channels = shape.channels;
  ASSIGN_OR_RETURN(const auto mean,
                   ForEachChannel(options.calibration_mean, channels, 0, "--calibration_mean"));
  ASSIGN_OR_RETURN(const auto scale,
                   ForEachChannel(options.calibration_scale, channels, 1, "--calibration_scale"));
  const char* color = options.calibration_is_bgr.value_or(false) ? "BGR" : "RGB";
  ASSIGN_OR_RETURN(Tensor image, Apply("ImageDecoder",
                                       {Tensor::View(DType::kU8, {std::ssize(file)}, file.data())},
                                       {{"pixel_format", channels == 1 ? "Grayscale" : color}}));
  const Dims size = ScaledSize(image, shape, options.calibration_resize.value_or(ImageFit()));
  ASSIGN_OR_RETURN(image, Apply("Cast", {image}, {{"to", DType::kF32}}));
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
  if (shape.is_channels_last) return cropped;
  return Apply("Transpose", {cropped}, {{"perm", Dims{0, 3, 1, 2}}});
}

}  // namespace openatc
