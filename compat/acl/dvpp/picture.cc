#include "compat/acl/dvpp/picture.h"

#include <libyuv/planar_functions.h>

#include <algorithm>
#include <array>
#include <utility>

#include "compat/acl/call.h"
#include "compat/acl/memory.h"

namespace openatc::acl::dvpp {
namespace {

// Room for the widest row of four channels. It keeps libyuv's offsets within an int.
constexpr uint32_t kMaxStride = 4 * kMaxSide;

// For each byte that repeats, the start of its plane.
std::array<uint8_t*, 4> PlanesInOrder(const PixelFormat& format, Image& image) {
  std::array<uint8_t*, 4> planes = {};
  for (size_t i = 0; i < format.order.size(); ++i) {
    planes[i] = image.planes[format.channels().find(format.order[i])].row(0);
  }
  return planes;
}

bool IsPacked422(const PixelFormat& format) { return format.pixel_bytes() == 2; }

}  // namespace

Size CheckedSize(const PictureDesc& desc, const char* role) {
  if (std::min(desc.width, desc.height) < 1 || std::max(desc.width, desc.height) > kMaxSide) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {role, " is ", desc.width, "x", desc.height},
                  Join({"set its width and height, each from 1 to ", kMaxSide}));
  }
  return {static_cast<int>(desc.width), static_cast<int>(desc.height)};
}

Picture::Picture(const PictureDesc& desc, const char* role)
    : format_(&PixelFormat::Of(desc.format)),
      size_(CheckedSize(desc, role)),
      width_stride_(desc.width_stride),
      height_stride_(desc.height_stride) {
  const size_t row = RoundUp(size_.width, format_->chroma_step.width) * format_->pixel_bytes();
  if (width_stride_ < row || height_stride_ < desc.height ||
      std::max(width_stride_, height_stride_) > kMaxStride) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {role, " has ", desc.height, " rows of ", row, " bytes, but a height stride of ",
                   height_stride_, " and a width stride of ", width_stride_},
                  Join({"set strides that are at least as large, and at most ", kMaxStride}));
  }
  const size_t bytes = format_->Bytes(width_stride_, height_stride_);
  if (desc.size < bytes) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {role, " takes ", bytes, " bytes with strides of ", width_stride_, "x",
                   height_stride_, ", but its size is ", desc.size},
                  "allocate that much, and pass it to acldvppSetPicDescSize");
  }
  memory_ = Pin(desc.data, bytes, Join({role, "'s data"}).c_str());
}

Area Picture::Locate(const RoiConfig& roi, const char* name) const {
  // An odd size is rounded up, as programs do for the hardware, where the strides leave room.
  const auto width =
      std::min<size_t>(RoundUp(size_.width, 2), width_stride_ / format_->pixel_bytes());
  const auto height = std::min<size_t>(RoundUp(size_.height, 2), height_stride_);
  if (roi.left > roi.right || roi.top > roi.bottom || roi.right >= width || roi.bottom >= height) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {name, " has columns ", roi.left, " to ", roi.right, " and rows ", roi.top,
                   " to ", roi.bottom, ", in a picture of ", size_.width, "x", size_.height},
                  "give left, right, top and bottom, in this order; each is a pixel of the area");
  }
  return {static_cast<int>(roi.left),
          static_cast<int>(roi.top),
          {static_cast<int>(roi.right - roi.left + 1), static_cast<int>(roi.bottom - roi.top + 1)}};
}

Area Picture::ChromaOf(Area area) const {
  const auto [across, down] = format_->chroma_step;
  const int left = area.left / across;
  const int top = area.top / down;
  return {left,
          top,
          {DivideUp(area.left + area.size.width, across) - left,
           DivideUp(area.top + area.size.height, down) - top}};
}

Picture::Window Picture::FirstPlaneAt(Area area) const {
  const size_t column = static_cast<size_t>(area.left) * format_->pixel_bytes();
  return {static_cast<uint8_t*>(memory_.get()) + (area.top * width_stride_) + column,
          static_cast<int>(width_stride_)};
}

Picture::Window Picture::PairsAt(Area chroma) const {
  const size_t stride = format_->ChromaStride(width_stride_);
  const size_t offset = (chroma.top * stride) + (2 * static_cast<size_t>(chroma.left));
  return {static_cast<uint8_t*>(memory_.get()) + (height_stride_ * width_stride_) + offset,
          static_cast<int>(stride)};
}

// libyuv has only two of the four orders, and no area that starts within a pair of pixels.
template <typename Visit>
void Picture::VisitPacked422(Area area, Visit visit) const {
  const Area chroma = ChromaOf(area);
  const std::string_view order = format_->order;
  const size_t offsets[] = {order.find('Y'), order.find('U'), order.find('V')};
  for (int y = 0; y < area.size.height; ++y) {
    uint8_t* row = FirstPlaneAt({0, area.top + y}).data;
    for (int x = 0; x < area.size.width; ++x) {
      visit(row[(2 * static_cast<size_t>(area.left + x)) + offsets[0]], 0, x, y);
    }
    for (int x = 0; x < chroma.size.width; ++x) {
      uint8_t* group = row + (4 * static_cast<size_t>(chroma.left + x));
      for (const int plane : {1, 2}) visit(group[offsets[plane]], plane, x, y);
    }
  }
}

Image Picture::Read(Area area) const {
  const Area chroma = ChromaOf(area);
  Image image = {.is_rgb = format_->is_rgb()};
  for (size_t i = 0; i < format_->channels().size(); ++i) {
    image.planes.emplace_back(i == 0 ? area.size : chroma.size);
  }
  const auto [width, height] = area.size;
  const auto [a, b, c, d] = PlanesInOrder(*format_, image);
  const Window first = FirstPlaneAt(area);
  if (IsPacked422(*format_)) {
    VisitPacked422(
        area, [&](uint8_t byte, int plane, int x, int y) { image.planes[plane].row(y)[x] = byte; });
  } else if (format_->pixel_bytes() == 4) {
    // libyuv's ARGB is B, G, R and A in memory.
    libyuv::SplitARGBPlane(first.data, first.stride, c, width, b, width, a, width, d, width, width,
                           height);
  } else if (format_->pixel_bytes() == 3) {
    libyuv::SplitRGBPlane(first.data, first.stride, a, width, b, width, c, width, width, height);
  } else {
    libyuv::CopyPlane(first.data, first.stride, image.planes[0].row(0), width, width, height);
  }
  if (format_->is_semiplanar()) {
    const Window pairs = PairsAt(chroma);
    const auto [columns, rows] = chroma.size;
    libyuv::SplitUVPlane(pairs.data, pairs.stride, a, columns, b, columns, columns, rows);
  }
  return image;
}

Image Picture::Fit(Image image, Area area, Interpolation interpolation) const {
  constexpr uint8_t kNoColor = 128;
  constexpr uint8_t kOpaque = 255;
  if (image.is_rgb != format_->is_rgb()) {
    image.planes.resize(3, Plane({1, 1}, kNoColor));
    for (Plane& plane : image.planes) plane = Scale(std::move(plane), area.size, interpolation);
    image = ConvertColors(image);
  }
  image.planes.resize(format_->channels().size(), Plane({1, 1}, image.is_rgb ? kOpaque : kNoColor));
  for (size_t i = 0; i < image.planes.size(); ++i) {
    const Size size = i == 0 ? area.size : ChromaOf(area).size;
    image.planes[i] = Scale(std::move(image.planes[i]), size, interpolation);
  }
  return image;
}

void Picture::Write(Image image, Area area, Interpolation interpolation) const {
  image = Fit(std::move(image), area, interpolation);
  const auto [width, height] = area.size;
  const auto [a, b, c, d] = PlanesInOrder(*format_, image);
  const Window first = FirstPlaneAt(area);
  if (IsPacked422(*format_)) {
    VisitPacked422(area, [&](uint8_t& byte, int plane, int x, int y) {
      byte = image.planes[plane].row(y)[x];
    });
  } else if (format_->pixel_bytes() == 4) {
    libyuv::MergeARGBPlane(c, width, b, width, a, width, d, width, first.data, first.stride, width,
                           height);
  } else if (format_->pixel_bytes() == 3) {
    libyuv::MergeRGBPlane(a, width, b, width, c, width, first.data, first.stride, width, height);
  } else {
    libyuv::CopyPlane(image.planes[0].row(0), width, first.data, first.stride, width, height);
  }
  if (format_->is_semiplanar()) {
    const Area chroma = ChromaOf(area);
    const Window pairs = PairsAt(chroma);
    const auto [columns, rows] = chroma.size;
    libyuv::MergeUVPlane(a, columns, b, columns, pairs.data, pairs.stride, columns, rows);
  }
}

}  // namespace openatc::acl::dvpp
