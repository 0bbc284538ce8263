// How each of DVPP's pixel formats lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "acl/ops/acl_dvpp_types.h"
#include "compat/acl/dvpp/image.h"

namespace openatc::acl::dvpp {

struct PixelFormat {
  // Fails for a format that is not read and written here.
  static const PixelFormat& Of(acldvppPixelFormat id);

  bool is_rgb() const { return order.find('R') != std::string_view::npos; }
  bool is_gray() const { return order == "Y"; }
  // Y has a plane to itself, and one of pairs follows.
  bool is_semiplanar() const { return order.size() == 2; }
  // The channels in the order of an Image's planes.
  std::string_view channels() const;
  // In the first plane.
  int pixel_bytes() const;
  // Of the plane of pairs, or 0.
  size_t ChromaStride(size_t width_stride) const;
  size_t Bytes(size_t width_stride, size_t height_stride) const;

  acldvppPixelFormat id;
  std::string_view order;  // of the bytes that repeat in the last plane
  Size chroma_step;        // the pixels that share a U and a V
};

}  // namespace openatc::acl::dvpp
