// Image files as a model's inputs.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "feeds/image_options.h"
#include "om/program.h"

namespace openatc {

bool IsImageName(const std::string& path);

// An input, and what its type does not tell of it.
struct ImageTarget {
  // As far as an offline model records it.
  static ImageTarget Of(const Program& program, size_t index);

  const Value* input = nullptr;
  bool is_channels_last = false;
  bool is_bgr = false;
  bool is_yuv = false;
  bool scales_pixels = false;  // the model itself has a mean or a scale ahead of it
};

// A batch of one image, upright, in the layout and size of the input. It is float32, or bytes for
// an input of bytes. Errors name the flags of `options` after `flags`, as in --image_mean.
Result<Tensor> ImageAsSample(std::string_view file, const ImageTarget& target,
                             const ImageOptions& options, std::string_view flags);

}  // namespace openatc
