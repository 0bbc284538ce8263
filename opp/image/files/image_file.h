// Decodes image files, for the ImageDecoder operator and for calibration. The pixels are Pillow's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

enum class PixelFormat : uint8_t { kRgb, kBgr, kGray };

struct Image {
  Tensor pixels;     // u8[height,width,channels], as stored: not turned upright
  std::string exif;  // from its TIFF header on; empty if the file has none
};

// The content tells the format. Alpha is dropped, and deeper samples are scaled to 8 bits.
// Fails with kParamInvalid for what is damaged or no image, and with kUnsupported for a sound file
// of a kind that is not read.
Result<Image> DecodeImage(std::string_view file, PixelFormat format);

}  // namespace openatc
