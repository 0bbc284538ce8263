// JPEG goes through libjpeg-turbo, whose pixels other tools match; BMP, PNG and PNM through stb.
#include <stb_image.h>
#include <turbojpeg.h>

#include <climits>
#include <memory>
#include <string_view>

#include "base/quote.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status Undecodable(const char* reason) {
  return Invalid("the image cannot be decoded: {}", reason != nullptr ? reason : "it is damaged")
      .Fix("give a whole JPEG, PNG, BMP or PNM file; TIFF, WebP and JPEG 2000 are not read");
}

Result<Tensor> DecodeJpeg(ArrayRef<uint8_t> file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  int width = 0, height = 0, subsampling = 0, colorspace = 0;
  if (tjDecompressHeader3(decoder.get(), file.data(), file.size(), &width, &height, &subsampling,
                          &colorspace) != 0) {
    return Undecodable(tjGetErrorStr2(decoder.get()));
  }
  ASSIGN_OR_RETURN(Tensor rgb, Tensor::Allocate(DType::kU8, {height, width, 3}));
  if (tjDecompress2(decoder.get(), file.data(), file.size(), rgb.data<uint8_t>(), width, 0, height,
                    TJPF_RGB, TJFLAG_ACCURATEDCT) != 0) {
    return Undecodable(tjGetErrorStr2(decoder.get()));
  }
  return rgb;
}

Result<Tensor> DecodeRgb(ArrayRef<uint8_t> file) {
  if (file.size() > 2 && file[0] == 0xff && file[1] == 0xd8) return DecodeJpeg(file);
  if (file.size() > INT_MAX) return Undecodable("it is over 2 GB");
  int width = 0, height = 0, channels = 0;
  uint8_t* pixels = stbi_load_from_memory(file.data(), static_cast<int>(file.size()), &width,
                                          &height, &channels, 3);
  if (pixels == nullptr) return Undecodable(stbi_failure_reason());
  return Tensor::View(DType::kU8, {height, width, 3}, pixels,
                      std::shared_ptr<void>(pixels, stbi_image_free));
}

Status InferImage(InferContext& c) {
  const std::string& format = c.attrs().String("pixel_format");
  if (format != "RGB" && format != "BGR" && format != "Grayscale") {
    return Invalid("pixel_format is {}", Quote(format)).Fix("use RGB, BGR or Grayscale");
  }
  return c.SetShape(0, {Dim::Unknown(), Dim::Unknown(), format == "Grayscale" ? 1 : 3});
}

Status RunImage(RunContext& c) {
  const std::string& format = c.attrs().String("pixel_format");
  ASSIGN_OR_RETURN(const Tensor rgb, DecodeRgb(c.input(0).values<uint8_t>()));
  ASSIGN_OR_RETURN(Tensor * image,
                   c.AllocateOutput(0, {rgb.dim(0), rgb.dim(1), format == "Grayscale" ? 1 : 3}));
  const bool is_gray = image->dim(2) == 1;
  const int red = format == "BGR" ? 2 : 0;
  auto* out = image->data<uint8_t>();
  for (const auto* in = rgb.data<uint8_t>(); in < rgb.raw<uint8_t>() + rgb.size(); in += 3) {
    if (is_gray) {
      // ITU-R 601 luma, in 16-bit fixed point.
      *out++ = (19595 * in[0] + 38470 * in[1] + 7471 * in[2] + 0x8000) >> 16;
    } else {
      for (const int channel : {red, 1, 2 - red}) *out++ = in[channel];
    }
  }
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
