// The calls that describe, decode and encode image files.
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "acl/ops/acl_dvpp.h"
#include "compat/acl/dvpp/image_files.h"
#include "compat/acl/dvpp/picture.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"

namespace openatc::acl::dvpp {
namespace {

// A decoder rounds its output's size up to this. Later chips round the width to the second.
constexpr Size kStrideAlignment = {128, 16};
constexpr int kLaterWidthAlignment = 64;

struct Decoder {
  FileInfo (*describe)(Bytes);
  Image (*decode)(Bytes, Size chroma_step);
};
constexpr Decoder kJpeg = {DescribeJpeg, DecodeJpeg};
constexpr Decoder kPng = {DescribePng, [](Bytes file, Size) { return DecodePng(file); }};

class File {
 public:
  File(const void* data, uint32_t size) : memory_(Pin(data, size, "the file")), size_(size) {}
  Bytes bytes() const { return {static_cast<const uint8_t*>(memory_.get()), size_}; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_;
};

template <typename T, typename Value>
void Tell(T* result, Value value) {
  if (result != nullptr) *result = static_cast<T>(value);
}

aclError Describe(const char* function, const Decoder& decoder, const void* file, uint32_t size,
                  uint32_t* width, uint32_t* height, int32_t* components,
                  acldvppJpegFormat* sampling) {
  return Call(function, [&] {
    const FileInfo info = decoder.describe(File(file, size).bytes());
    Tell(width, info.size.width);
    Tell(height, info.size.height);
    Tell(components, info.components);
    Tell(sampling, info.sampling);
  });
}

// The hardware chooses the layout, whatever the program has set. Only a later chip's stride is
// heeded, since a program that sets it expects it.
PictureDesc DecodedLayout(const FileInfo& info, PictureDesc desc) {
  const auto [width, height] = info.size;
  if (std::max(width, height) > kMaxSide) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the image is ", width, "x", height},
                  Join({"keep each side to ", kMaxSide}));
  }
  if (desc.format == PIXEL_FORMAT_UNKNOWN) desc.format = info.own_format;
  const PixelFormat& format = PixelFormat::Of(desc.format);
  desc.width = RoundUp(width, format.chroma_step.width);
  desc.height = RoundUp(height, format.chroma_step.height);
  if (std::cmp_not_equal(desc.width_stride,
                         RoundUp(width, kLaterWidthAlignment) * format.pixel_bytes())) {
    desc.width_stride = RoundUp(width, kStrideAlignment.width) * format.pixel_bytes();
  }
  desc.height_stride = RoundUp(height, kStrideAlignment.height);
  return desc;
}

aclError PredictSize(const char* function, const Decoder& decoder, const void* file, uint32_t size,
                     acldvppPixelFormat format, uint32_t* bytes) {
  return Call(function, [&] {
    const PictureDesc desc =
        DecodedLayout(decoder.describe(File(file, size).bytes()), {.format = format});
    Required(bytes, "the result") =
        PixelFormat::Of(desc.format).Bytes(desc.width_stride, desc.height_stride);
  });
}

// A program that took the size from another library would read the turned image as garbage.
void RequireUprightSize(const PictureDesc& given, Size upright) {
  if (given.has_decoders_size) return;
  const auto even = [](int64_t width, int64_t height) {
    return std::pair((width + 1) / 2, (height + 1) / 2);
  };
  const auto expected = even(given.width, given.height);
  if (expected == even(upright.width, upright.height)) return;
  if (expected != even(upright.height, upright.width)) return;
  throw Refusal(ACL_ERROR_INVALID_PARAM,
                {"the output is ", given.width, "x", given.height, ", but the upright image is ",
                 upright.width, "x", upright.height},
                "take the size from acldvppJpegGetImageInfo, which heeds the EXIF orientation");
}

// Gives an odd width or height the last pixel twice, so that nothing is stretched.
Image Padded(Image image, Size size) {
  const Size own = image.size();
  for (Plane& plane : image.planes) {
    const Size padded = {plane.size.width == own.width ? size.width : plane.size.width,
                         plane.size.height == own.height ? size.height : plane.size.height};
    plane = Reframe(std::move(plane), padded);
  }
  return image;
}

aclError Decode(const char* function, const Decoder& decoder, const acldvppChannelDesc* channel,
                const void* data, uint32_t size, const acldvppPicDesc* output, aclrtStream stream) {
  return Call(function, [&] {
    const auto result = Find<PictureDesc>(output);
    RequirePointer(data, "the file");
    RequirePointer(result->data, "the output's data");
    Submit(function, channel, stream,
           [decoder, result, given = *result, file = File(data, size),
            kept = Pin(result->data, 1, "the output's data")] {
             const FileInfo info = decoder.describe(file.bytes());
             RequireUprightSize(given, info.size);
             const PictureDesc desc = DecodedLayout(info, given);
             const Picture picture(desc, "the output");
             Image image = decoder.decode(file.bytes(), picture.format().chroma_step);
             picture.Write(Padded(std::move(image), picture.whole().size), picture.whole(),
                           Interpolation::kLinear);
             // The program may be reading the description, or have given it other memory by now.
             for (const auto field : {&PictureDesc::width, &PictureDesc::height,
                                      &PictureDesc::width_stride, &PictureDesc::height_stride}) {
               if (desc.*field != given.*field) *result.*field = desc.*field;
             }
             if (desc.format != given.format) result->format = desc.format;
             if (desc.width != given.width || desc.height != given.height) {
               result->has_decoders_size = true;
             }
           });
  });
}

Picture EncoderInput(const acldvppPicDesc* input) {
  Picture picture(*Find<PictureDesc>(input), "the input");
  if (!picture.format().is_rgb()) return picture;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the input is RGB, and the encoder takes YUV"},
                "convert it with acldvppVpcConvertColorAsync");
}

}  // namespace

extern "C" {

aclError acldvppJpegGetImageInfo(const void* file, uint32_t size, uint32_t* width, uint32_t* height,
                                 int32_t* components) {
  return Describe(__func__, kJpeg, file, size, width, height, components, nullptr);
}

aclError acldvppJpegGetImageInfoV2(const void* file, uint32_t size, uint32_t* width,
                                   uint32_t* height, int32_t* components,
                                   acldvppJpegFormat* format) {
  return Describe(__func__, kJpeg, file, size, width, height, components, format);
}

aclError acldvppPngGetImageInfo(const void* file, uint32_t size, uint32_t* width, uint32_t* height,
                                int32_t* components) {
  return Describe(__func__, kPng, file, size, width, height, components, nullptr);
}

aclError acldvppJpegPredictDecSize(const void* file, uint32_t size, acldvppPixelFormat format,
                                   uint32_t* bytes) {
  return PredictSize(__func__, kJpeg, file, size, format, bytes);
}

aclError acldvppPngPredictDecSize(const void* file, uint32_t size, acldvppPixelFormat format,
                                  uint32_t* bytes) {
  return PredictSize(__func__, kPng, file, size, format, bytes);
}

aclError acldvppJpegDecodeAsync(acldvppChannelDesc* channel, const void* file, uint32_t size,
                                acldvppPicDesc* output, aclrtStream stream) {
  return Decode(__func__, kJpeg, channel, file, size, output, stream);
}

aclError acldvppPngDecodeAsync(acldvppChannelDesc* channel, const void* file, uint32_t size,
                               acldvppPicDesc* output, aclrtStream stream) {
  return Decode(__func__, kPng, channel, file, size, output, stream);
}

aclError acldvppJpegPredictEncSize(const acldvppPicDesc* input, const acldvppJpegeConfig* config,
                                   uint32_t* bytes) {
  return Call(__func__, [&] {
    Find<JpegConfig>(config);
    // Programs ask before the input has its data.
    const PictureDesc desc = *Find<PictureDesc>(input);
    Required(bytes, "the result") =
        MaxJpegBytes(CheckedSize(desc, "the input"), PixelFormat::Of(desc.format).chroma_step);
  });
}

aclError acldvppJpegEncodeAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                const void* file, uint32_t* size, acldvppJpegeConfig* config,
                                aclrtStream stream) {
  return Call(__func__, [&] {
    const uint32_t room = Required(size, "size");
    const uint32_t level = Find<JpegConfig>(config)->level;
    const auto encode = [picture = EncoderInput(input), memory = Pin(file, room, "the file"),
                         length = Pin(size, sizeof *size, "size"), room,
                         quality = level == 0 ? JpegConfig::kBestLevel : level] {
      const std::vector<uint8_t> bytes = EncodeJpeg(
          picture.Read(picture.whole()), picture.format().chroma_step, static_cast<int>(quality));
      if (bytes.size() > room) {
        throw Refusal(ACL_ERROR_INVALID_PARAM,
                      {"the file takes ", bytes.size(), " bytes, but *size is ", room},
                      "set it to what acldvppJpegPredictEncSize gives, and allocate that much");
      }
      std::ranges::copy(bytes, static_cast<uint8_t*>(memory.get()));
      *static_cast<uint32_t*>(length.get()) = bytes.size();
    };
    Submit("acldvppJpegEncodeAsync", channel, stream, encode);
  });
}

}  // extern "C"
}  // namespace openatc::acl::dvpp
