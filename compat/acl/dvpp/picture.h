// An image in a program's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "compat/acl/dvpp/descriptions.h"
#include "compat/acl/dvpp/image.h"
#include "compat/acl/dvpp/pixel_format.h"

namespace openatc::acl::dvpp {

struct Area {
  int left = 0;
  int top = 0;
  Size size;
};

// `role`, such as "the input", names the picture in an error.
Size CheckedSize(const PictureDesc& desc, const char* role);

class Picture {
 public:
  // Checks that the description holds together, and that its memory is large enough.
  Picture(const PictureDesc& desc, const char* role);

  const PixelFormat& format() const { return *format_; }
  Area whole() const { return {0, 0, size_}; }
  // Fails unless the area is within the picture.
  Area Locate(const RoiConfig& roi, const char* name) const;

  Image Read(Area area) const;
  // Scales and converts the image to fit.
  void Write(Image image, Area area, Interpolation interpolation) const;

 private:
  struct Window {
    uint8_t* data;
    int stride;
  };

  // The area's part of the planes of U and V.
  Area ChromaOf(Area area) const;
  Window FirstPlaneAt(Area area) const;
  Window PairsAt(Area chroma) const;
  Image Fit(Image image, Area area, Interpolation interpolation) const;
  // Calls `visit(byte, plane, x, y)` for each byte of the area, in a format such as YUYV.
  template <typename Visit>
  void VisitPacked422(Area area, Visit visit) const;

  const PixelFormat* format_;
  Size size_;
  size_t width_stride_;
  size_t height_stride_;
  std::shared_ptr<void> memory_;
};

}  // namespace openatc::acl::dvpp
