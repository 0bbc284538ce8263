#include "opp/image/files/image_file.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>
#include <stb_image.h>
#include <webp/decode.h>

#include <climits>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "opp/image/files/decoders.h"

namespace openatc {
namespace {

using llvm::StringRef;
using llvm::support::endian::read16le;
using llvm::support::endian::read32be;
using llvm::support::endian::read32le;
using namespace std::string_view_literals;

Result<Image> DecodeWithStb(StringRef file) {
  if (file.size() > INT_MAX) return UnreadImage("a file over 2 GB");
  int width = 0, height = 0, channels = 0;
  uint8_t* pixels = stbi_load_from_memory(file.bytes_begin(), static_cast<int>(file.size()), &width,
                                          &height, &channels, 3);
  if (pixels == nullptr) {
    const StringRef reason = stbi_failure_reason() != nullptr ? stbi_failure_reason() : "damaged";
    if (reason == "outofmem") throw std::bad_alloc();
    return DamagedImage(reason);
  }
  return Image{Tensor::View(DType::kU8, {height, width, 3}, pixels,
                            std::shared_ptr<void>(pixels, stbi_image_free))};
}

Result<Image> DecodePng(StringRef file) {
  ASSIGN_OR_RETURN(Image image, DecodeWithStb(file));
  // A chunk has a length, a name, its data and a checksum.
  for (StringRef rest = file.substr(8); rest.size() >= 12;) {
    const size_t length = read32be(rest.data());
    if (rest.substr(4, 4) == "eXIf") image.exif = rest.substr(8, length);
    rest = rest.substr(12 + length);
  }
  return image;
}

// stb would fill a cut file up with black, and call a compressed one damaged.
Result<Image> DecodeBmp(StringRef file) {
  if (file.size() < 34) return DamagedImage("it ends within its header");
  const char* header = file.data() + 14;
  const bool is_short = read32le(header) == 12;  // OS/2's, with sizes of 16 bits
  const uint32_t compression = is_short ? 0 : read32le(header + 16);
  if (compression != 0 && compression != 3) return UnreadImage("compressed BMP");
  ASSIGN_OR_RETURN(const Image image, DecodeWithStb(file));
  const int64_t row_bits = image.pixels.dim(1) * read16le(header + (is_short ? 10 : 14));
  const int64_t end = read32le(file.data() + 10) + ((row_bits + 7) / 8) +
                      ((row_bits + 31) / 32 * 4 * (image.pixels.dim(0) - 1));
  if (std::ssize(file) < end) return DamagedImage("it ends before its last pixel");
  return image;
}

Result<Image> DecodeWebp(StringRef file) {
  WebPBitstreamFeatures header;
  if (WebPGetFeatures(file.bytes_begin(), file.size(), &header) != VP8_STATUS_OK) {
    return DamagedImage("its WebP header is damaged");
  }
  if (header.has_animation != 0) return UnreadImage("animated WebP");
  Image image;
  ASSIGN_OR_RETURN(image.pixels, Tensor::Allocate(DType::kU8, {header.height, header.width, 3}));
  if (WebPDecodeRGBInto(file.bytes_begin(), file.size(), image.pixels.data<uint8_t>(),
                        image.pixels.bytes(), 3 * header.width) == nullptr) {
    return DamagedImage("its WebP data is damaged or cut short");
  }
  // A chunk has a name, a length, and its data padded to an even length.
  for (StringRef rest = file.substr(12); rest.size() >= 8;) {
    const size_t length = read32le(rest.data() + 4);
    if (rest.startswith("EXIF")) image.exif = rest.substr(8, length);
    rest = rest.substr(8 + length + (length % 2));
  }
  return image;
}

Result<Image> DecodeRgb(std::string_view file) {
  const auto starts = [&](auto... marks) { return (file.starts_with(marks) || ...); };
  if (starts("\xff\xd8")) return DecodeJpeg(file);
  if (starts("\x89PNG")) return DecodePng(file);
  if (starts("BM")) return DecodeBmp(file);
  if (starts("GIF8")) return DecodeGif(file);
  if (starts("P1", "P2", "P3", "P4", "P5", "P6")) return DecodePnm(file);
  if (starts("RIFF") && StringRef(file).substr(8, 4) == "WEBP") return DecodeWebp(file);
  if (starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return UnreadImage("TIFF");
  if (starts("\0\0\0\x0cjP"sv, "\xff\x4f\xff\x51")) return UnreadImage("JPEG 2000");
  if (starts("P7", "Pf", "PF")) return UnreadImage("PAM or PFM");
  if (StringRef(file).substr(4, 4) == "ftyp") return UnreadImage("HEIC or AVIF");
  return DamagedImage("it starts as no known format does");
}

}  // namespace

Status DamagedImage(std::string_view reason) {
  return Invalid("the image cannot be decoded: {}", reason)
      .Fix("give a whole JPEG, PNG, WebP, BMP or PNM file");
}

Status UnreadImage(std::string_view kind) {
  return Unsupported("the image cannot be decoded: {} is not read", kind).Fix("convert it to PNG");
}

Result<Image> DecodeImage(std::string_view file, PixelFormat format) {
  ASSIGN_OR_RETURN(Image image, DecodeRgb(file));
  auto* rgb = image.pixels.data<uint8_t>();
  if (format == PixelFormat::kBgr) {
    for (int64_t i = 0; i < image.pixels.size(); i += 3) std::swap(rgb[i], rgb[i + 2]);
  } else if (format == PixelFormat::kGray) {
    ASSIGN_OR_RETURN(Tensor gray,
                     Tensor::Allocate(DType::kU8, {image.pixels.dim(0), image.pixels.dim(1), 1}));
    // ITU-R 601 luma, in 16-bit fixed point.
    for (int64_t i = 0; i < gray.size(); ++i, rgb += 3) {
      gray.data<uint8_t>()[i] = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16;
    }
    image.pixels = gray;
  }
  return image;
}

}  // namespace openatc
