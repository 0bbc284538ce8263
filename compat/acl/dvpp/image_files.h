// JPEG and PNG files. These functions throw a Failure for a file that is damaged.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "acl/ops/acl_dvpp_types.h"
#include "compat/acl/dvpp/image.h"

namespace openatc::acl::dvpp {

using Bytes = std::span<const uint8_t>;

struct FileInfo {
  Size size;  // upright
  int components = 0;
  acldvppPixelFormat own_format = PIXEL_FORMAT_UNKNOWN;  // the one that loses nothing
  acldvppJpegFormat sampling = ACL_JPEG_CSS_UNKNOWN;
};

FileInfo DescribeJpeg(Bytes file);
// Upright, and in the file's own Y, U and V. `chroma_step` is the pixels that share a U and a V.
Image DecodeJpeg(Bytes file, Size chroma_step);
// Of Y, U and V, or Y alone.
std::vector<uint8_t> EncodeJpeg(Image image, Size chroma_step, int quality);
uint32_t MaxJpegBytes(Size size, Size chroma_step);

FileInfo DescribePng(Bytes file);
// As R, G, B and alpha.
Image DecodePng(Bytes file);

}  // namespace openatc::acl::dvpp
