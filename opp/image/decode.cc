#include <algorithm>
#include <string_view>

#include "base/quote.h"
#include "opp/image/files/image_file.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferImage(InferContext& c) {
  const std::string& format = c.attrs().String("pixel_format");
  if (format != "RGB" && format != "BGR" && format != "Grayscale") {
    return Invalid("pixel_format is {}", Quote(format)).Fix("use RGB, BGR or Grayscale");
  }
  return c.SetShape(0, {Dim::Unknown(), Dim::Unknown(), format == "Grayscale" ? 1 : 3});
}

// ONNX says nothing of EXIF, so the image is not turned upright.
Status RunImage(RunContext& c) {
  const std::string& name = c.attrs().String("pixel_format");
  const PixelFormat color = name == "BGR" ? PixelFormat::kBgr : PixelFormat::kRgb;
  const bool is_gray = name == "Grayscale";
  const Result<Image> image = DecodeImage({c.input(0).raw<char>(), c.input(0).bytes()},
                                          is_gray ? PixelFormat::kGray : color);
  // For a damaged file it prescribes an empty image.
  if (image.status().code() == Code::kParamInvalid) {
    return c.AllocateOutput(0, {0, 0, is_gray ? 1 : 3}).status();
  }
  RETURN_IF_ERROR(image.status());
  ASSIGN_OR_RETURN(Tensor * pixels, c.AllocateOutput(0, image->pixels.dims()));
  std::ranges::copy(image->pixels.values<uint8_t>(), pixels->data<uint8_t>());
  return OkStatus();
}

REG_OP(ImageDecoder)
    .Doc("Decodes the bytes of an image file to height, width and channels.")
    .INPUT(encoded_stream, "u8")
    .OUTPUT(image, "u8")
    .ATTR(pixel_format, String, "RGB")
    .SizesOutputs()
    .Infer(InferImage)
    .UnboundedWork()
    .Kernel(RunImage);

}  // namespace
}  // namespace openatc
