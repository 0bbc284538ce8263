// What DVPP's handles stand for.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "acl/ops/acl_dvpp_types.h"
#include "compat/acl/dvpp/image.h"

namespace openatc::acl::dvpp {

struct PictureDesc {
  static constexpr char kKind[] = "picture description";
  void* data = nullptr;
  uint32_t size = 0;
  acldvppPixelFormat format = PIXEL_FORMAT_YUV_SEMIPLANAR_420;
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t width_stride = 0;
  uint32_t height_stride = 0;
  uint32_t return_code = 0;
  bool has_decoders_size = false;  // that of the last file, which says nothing about the next

  bool operator==(const PictureDesc&) const = default;
};

struct Batch {
  static constexpr char kKind[] = "batch of picture descriptions";
  std::vector<acldvppPicDesc*> pictures;
};

struct RoiConfig {
  static constexpr char kKind[] = "area";
  uint32_t left = 0;
  uint32_t right = 0;
  uint32_t top = 0;
  uint32_t bottom = 0;
};

struct ResizeConfig {
  static constexpr char kKind[] = "resize configuration";
  Interpolation interpolation = Interpolation::kDefault;
};

struct JpegConfig {
  static constexpr char kKind[] = "JPEG configuration";
  static constexpr uint32_t kBestLevel = 100;
  uint32_t level = kBestLevel;
};

// Checks that the channel was created, and queues the work. `function` outlives it.
void Submit(const char* function, const acldvppChannelDesc* channel, aclrtStream stream,
            std::function<void()> work);

}  // namespace openatc::acl::dvpp
