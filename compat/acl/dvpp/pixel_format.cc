#include "compat/acl/dvpp/pixel_format.h"

#include <algorithm>

#include "compat/acl/call.h"

namespace openatc::acl::dvpp {
namespace {

constexpr PixelFormat kFormats[] = {
    {PIXEL_FORMAT_YUV_400, "Y", {1, 1}},
    {PIXEL_FORMAT_YUV_SEMIPLANAR_420, "UV", {2, 2}},
    {PIXEL_FORMAT_YVU_SEMIPLANAR_420, "VU", {2, 2}},
    {PIXEL_FORMAT_YUV_SEMIPLANAR_422, "UV", {2, 1}},
    {PIXEL_FORMAT_YVU_SEMIPLANAR_422, "VU", {2, 1}},
    {PIXEL_FORMAT_YUV_SEMIPLANAR_440, "UV", {1, 2}},
    {PIXEL_FORMAT_YVU_SEMIPLANAR_440, "VU", {1, 2}},
    {PIXEL_FORMAT_YUV_SEMIPLANAR_444, "UV", {1, 1}},
    {PIXEL_FORMAT_YVU_SEMIPLANAR_444, "VU", {1, 1}},
    {PIXEL_FORMAT_YUYV_PACKED_422, "YUYV", {2, 1}},
    {PIXEL_FORMAT_UYVY_PACKED_422, "UYVY", {2, 1}},
    {PIXEL_FORMAT_YVYU_PACKED_422, "YVYU", {2, 1}},
    {PIXEL_FORMAT_VYUY_PACKED_422, "VYUY", {2, 1}},
    {PIXEL_FORMAT_YUV_PACKED_444, "YUV", {1, 1}},
    {PIXEL_FORMAT_RGB_888, "RGB", {1, 1}},
    {PIXEL_FORMAT_BGR_888, "BGR", {1, 1}},
    {PIXEL_FORMAT_ARGB_8888, "ARGB", {1, 1}},
    {PIXEL_FORMAT_ABGR_8888, "ABGR", {1, 1}},
    {PIXEL_FORMAT_RGBA_8888, "RGBA", {1, 1}},
    {PIXEL_FORMAT_BGRA_8888, "BGRA", {1, 1}},
};

}  // namespace

const PixelFormat& PixelFormat::Of(acldvppPixelFormat id) {
  const PixelFormat* format = std::ranges::find(kFormats, id, &PixelFormat::id);
  if (format != std::end(kFormats)) return *format;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the pixel format ", id, " is not available"},
                "use one of 8 bits, such as PIXEL_FORMAT_YUV_SEMIPLANAR_420");
}

std::string_view PixelFormat::channels() const {
  if (is_rgb()) return order.size() == 4 ? "RGBA" : "RGB";
  return is_gray() ? "Y" : "YUV";
}

int PixelFormat::pixel_bytes() const {
  return is_semiplanar() ? 1 : static_cast<int>(order.size()) / chroma_step.width;
}

size_t PixelFormat::ChromaStride(size_t width_stride) const {
  return is_semiplanar() ? 2 * width_stride / chroma_step.width : 0;
}

size_t PixelFormat::Bytes(size_t width_stride, size_t height_stride) const {
  const size_t chroma_rows = (height_stride + chroma_step.height - 1) / chroma_step.height;
  return (width_stride * height_stride) + (ChromaStride(width_stride) * chroma_rows);
}

}  // namespace openatc::acl::dvpp
