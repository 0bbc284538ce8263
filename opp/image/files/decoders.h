// What the decoders behind DecodeImage share. Each gives RGB.
#pragma once

#include <string_view>

#include "opp/image/files/image_file.h"

namespace openatc {

Result<Image> DecodeGif(std::string_view file);
Result<Image> DecodeJpeg(std::string_view file);
// PBM, PGM and PPM, as text or binary.
Result<Image> DecodePnm(std::string_view file);

Status DamagedImage(std::string_view reason);
// `kind` is as in "TIFF".
Status UnreadImage(std::string_view kind);

}  // namespace openatc
