// JPEG, through libjpeg-turbo, whose upsampling ONNX prescribes.
#include <llvm/ADT/StringRef.h>

#include <csetjmp>
#include <cstdio>
#include <new>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "opp/image/files/decoders.h"

namespace openatc {
namespace {

class Decoder {
 public:
  Decoder() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = Fail;
    // The library warns of what it can read past, such as padding. Only a cut file is refused.
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      if (common->err->msg_code == JWRN_JPEG_EOF) Fail(common);
    };
  }
  ~Decoder() { jpeg_destroy_decompress(&info); }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // The library leaves `calls` by longjmp, so they must own nothing.
  template <typename Calls>
  Status Try(Calls calls) {
    if (setjmp(escape_) == 0) {  // NOLINT(cert-err52-cpp)
      calls();
      return OkStatus();
    }
    const int code = errors_.msg_code;
    if (code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (code == JERR_BAD_PRECISION) return UnreadImage("JPEG of other than 8 bits");
    if (code == JERR_SOF_UNSUPPORTED) return UnreadImage("lossless or hierarchical JPEG");
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), reason);
    return DamagedImage(reason);
  }

  jpeg_decompress_struct info = {};

 private:
  [[noreturn]] static void Fail(j_common_ptr common) {
    std::longjmp(static_cast<Decoder*>(common->client_data)->escape_, 1);  // NOLINT(cert-err52-cpp)
  }

  jpeg_error_mgr errors_ = {};
  std::jmp_buf escape_ = {};
};

std::string ExifOf(const jpeg_decompress_struct& info) {
  for (jpeg_saved_marker_ptr marker = info.marker_list; marker != nullptr; marker = marker->next) {
    llvm::StringRef data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.consume_front({"Exif\0\0", 6})) return data.str();
  }
  return "";
}

// The four values are stored as Adobe's programs store them, with 255 for no ink.
Result<Tensor> RgbOfInks(const Tensor& inks) {
  ASSIGN_OR_RETURN(Tensor rgb, Tensor::Allocate(DType::kU8, {inks.dim(0), inks.dim(1), 3}));
  for (int64_t i = 0; i < rgb.size(); ++i) {
    const uint8_t* pixel = inks.data<uint8_t>() + (i / 3 * 4);
    rgb.data<uint8_t>()[i] = (pixel[i % 3] * pixel[3] + 127) / 255;
  }
  return rgb;
}

}  // namespace

Result<Image> DecodeJpeg(std::string_view file) {
  Decoder decoder;
  jpeg_decompress_struct& info = decoder.info;
  RETURN_IF_ERROR(decoder.Try([&] {
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info, TRUE);
  }));
  const bool has_inks = info.out_color_space == JCS_CMYK;
  if (!has_inks) info.out_color_space = JCS_RGB;
  ASSIGN_OR_RETURN(Tensor pixels, Tensor::Allocate(DType::kU8, {info.image_height, info.image_width,
                                                                has_inks ? 4 : 3}));
  // What follows the last row is not read.
  RETURN_IF_ERROR(decoder.Try([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      uint8_t* row =
          pixels.data<uint8_t>() + (info.output_scanline * pixels.dim(1) * pixels.dim(2));
      jpeg_read_scanlines(&info, &row, 1);
    }
  }));
  ASSIGN_OR_RETURN(pixels, has_inks ? RgbOfInks(pixels) : pixels);
  return Image{pixels, ExifOf(info)};
}

}  // namespace openatc
