// The settings of dynamic AIPP, and the preprocessing that they describe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "compat/acl/model.h"

namespace openatc::acl {

// A buffer holds a Common and then the Images, as they are. Programs can write to it, so a run
// checks them again.
struct AippSettings {
  static constexpr char kKind[] = "AIPP configuration";
  static constexpr uint32_t kMaxImages = 4096;

  struct Common {
    uint32_t num_images = 0;
    int32_t format = 0;
    int32_t width = 0;
    int32_t height = 0;
    int32_t swaps_channels = 0;
    int32_t moves_first_channel_last = 0;
    int32_t converts_colors = 0;
    std::array<std::array<int16_t, 3>, 3> matrix = {};
    std::array<uint8_t, 3> output_bias = {};
    std::array<uint8_t, 3> input_bias = {};
  };
  struct Axis {
    int32_t crop_start = 0;
    int32_t crop_size = 0;
    int32_t pad_before = 0;
    int32_t pad_after = 0;
  };
  struct Image {
    int32_t crops = 0;
    Axis across;
    Axis down;
    std::array<float, 4> mean = {};
    std::array<float, 4> min = {};
    std::array<float, 4> scale = {1, 1, 1, 1};
  };

  static size_t BufferSize(size_t num_images) {
    return sizeof(Common) + (num_images * sizeof(Image));
  }

  Common common;
  std::vector<Image> images;
};

// Makes the model's input of the bytes in `image`, whose description is that input's.
Argument ApplyAipp(const Argument& image, const Argument& settings);

}  // namespace openatc::acl
