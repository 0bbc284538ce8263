#include "opp/image/boxes.h"

namespace openatc {
namespace {

bool Overlaps(const Box& a, const Box& b, float iou_threshold) {
  const Box common{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                   std::min(a.bottom, b.bottom)};
  return common.left < common.right && common.top < common.bottom &&
         common.area() / (a.area() + b.area() - common.area()) > iou_threshold;
}

}  // namespace

std::vector<Candidate> Suppress(std::vector<Candidate> candidates,
                                FunctionRef<Box(int64_t index)> box_of, const Suppression& rule) {
  // A heap, since usually only the first few are wanted.
  const auto is_worse = [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score < b.score : a.index > b.index;
  };
  std::make_heap(candidates.begin(), candidates.end(), is_worse);
  std::vector<Candidate> kept;
  std::vector<Box> kept_boxes;
  float threshold = rule.iou_threshold;
  const int64_t count = std::min(std::ssize(candidates), rule.max_examined);
  for (int64_t i = 0; i < count && std::ssize(kept) < rule.max_kept; ++i) {
    const auto end = candidates.end() - i;
    std::pop_heap(candidates.begin(), end, is_worse);
    const Box box = box_of(end[-1].index);
    const auto hides = [&](const Box& other) { return Overlaps(box, other, threshold); };
    if (std::any_of(kept_boxes.begin(), kept_boxes.end(), hides)) continue;
    kept.push_back(end[-1]);
    kept_boxes.push_back(box);
    if (threshold > 0.5F) threshold *= rule.threshold_decay;
  }
  return kept;
}

}  // namespace openatc
