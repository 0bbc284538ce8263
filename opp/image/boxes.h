// Greedy suppression of boxes that overlap, for every operator that picks detections.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/thread_pool.h"

namespace openatc {

struct Box {
  static Box FromCenter(float x, float y, float width, float height) {
    return {x - (width / 2), y - (height / 2), x + (width / 2), y + (height / 2)};
  }
  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
  Box Clipped(float max_x, float max_y) const {
    const auto clip = [](float value, float max) { return std::max(std::min(value, max), 0.0F); };
    return {clip(left, max_x), clip(top, max_y), clip(right, max_x), clip(bottom, max_y)};
  }

  float left, top, right, bottom;
};

struct Candidate {
  float score;  // not NaN
  int64_t index;
};

struct Suppression {
  float iou_threshold = 0;
  int64_t max_kept = INT64_MAX;
  int64_t max_examined = INT64_MAX;
  // SSD's `eta`: each kept box multiplies a threshold above 0.5 by it.
  float threshold_decay = 1;
};

// Those that overlap no better one too much. Best first; of equal scores, the lower index.
std::vector<Candidate> Suppress(std::vector<Candidate> candidates,
                                FunctionRef<Box(int64_t index)> box_of, const Suppression& rule);

}  // namespace openatc
