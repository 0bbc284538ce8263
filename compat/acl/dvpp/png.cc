#include <libyuv/planar_functions.h>
#include <stb_image.h>

#include <climits>
#include <memory>
#include <string_view>

#include "compat/acl/call.h"
#include "compat/acl/dvpp/image_files.h"

namespace openatc::acl::dvpp {
namespace {

Failure Damaged(const char* reason) {
  return Refusal(ACL_ERROR_INVALID_PARAM,
                 {"the data is no sound PNG file: ", reason != nullptr ? reason : "it is damaged"},
                 "pass the whole of a PNG file, and its length");
}

}  // namespace

FileInfo DescribePng(Bytes file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  // The library would read other formats too.
  if (!text.starts_with("\x89PNG")) throw Damaged("it starts with other bytes");
  if (file.size() > INT_MAX) throw Damaged("it has over 2 GiB");
  FileInfo info;
  if (stbi_info_from_memory(file.data(), static_cast<int>(file.size()), &info.size.width,
                            &info.size.height, &info.components) == 0) {
    throw Damaged("its header is damaged");
  }
  const bool has_alpha = info.components % 2 == 0;
  info.own_format = has_alpha ? PIXEL_FORMAT_RGBA_8888 : PIXEL_FORMAT_RGB_888;
  return info;
}

Image DecodePng(Bytes file) {
  int width = 0;
  int height = 0;
  int components = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_memory(file.data(), static_cast<int>(file.size()), &width, &height,
                            &components, STBI_rgb_alpha),
      stbi_image_free);
  if (pixels == nullptr) throw Damaged(stbi_failure_reason());
  Image image = {.is_rgb = true, .planes = std::vector(4, Plane({width, height}))};
  const auto plane = [&](int channel) { return image.planes[channel].row(0); };
  // libyuv's ARGB is B, G, R and A in memory.
  libyuv::SplitARGBPlane(pixels.get(), 4 * width, plane(2), width, plane(1), width, plane(0), width,
                         plane(3), width, width, height);
  return image;
}

}  // namespace openatc::acl::dvpp
