// Choosing the best of boxes that overlap.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

struct Box {
  static Box FromCorners(const float* v) {
    return {std::min(v[0], v[2]), std::min(v[1], v[3]), std::max(v[0], v[2]), std::max(v[1], v[3])};
  }
  static Box FromCenter(const float* v) {
    return {v[1] - (v[3] / 2), v[0] - (v[2] / 2), v[1] + (v[3] / 2), v[0] + (v[2] / 2)};
  }
  float area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};

bool Overlaps(const Box& a, const Box& b, float iou_threshold) {
  const Box common{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  return common.top < common.bottom && common.left < common.right &&
         common.area() / (a.area() + b.area() - common.area()) > iou_threshold;
}

struct Criteria {
  int64_t max_count;
  float iou_threshold;
  std::optional<float> score_threshold;
  Box (*read_box)(const float*);
};

// Best first; of equal scores, the earlier box. A box whose score is NaN is never chosen.
std::vector<int64_t> ChooseBoxes(const float* boxes, ArrayRef<float> scores,
                                 const Criteria& criteria) {
  std::vector<int64_t> candidates;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (criteria.score_threshold ? scores[i] > *criteria.score_threshold : !std::isnan(scores[i])) {
      candidates.push_back(static_cast<int64_t>(i));
    }
  }
  // A heap, since usually only the first few are wanted.
  const auto is_worse = [&](int64_t a, int64_t b) {
    return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
  };
  std::make_heap(candidates.begin(), candidates.end(), is_worse);
  std::vector<int64_t> chosen;
  std::vector<Box> kept;
  for (; !candidates.empty() && std::ssize(chosen) < criteria.max_count; candidates.pop_back()) {
    std::pop_heap(candidates.begin(), candidates.end(), is_worse);
    const Box box = criteria.read_box(boxes + (4 * candidates.back()));
    const auto hides = [&](const Box& other) {
      return Overlaps(box, other, criteria.iou_threshold);
    };
    if (std::any_of(kept.begin(), kept.end(), hides)) continue;
    kept.push_back(box);
    chosen.push_back(candidates.back());
  }
  return chosen;
}

Status InferNonMaxSuppression(InferContext& c) {
  const Shape& boxes = c.shape(0);
  const Shape& scores = c.shape(1);
  if (ProvablyDiffer(boxes, Shape{scores[0], scores[2], 4}) ||
      ProvablyDiffer(scores, Shape::OfRank(3))) {
    return Invalid("boxes {} and scores {} do not fit", boxes, scores)
        .Fix("boxes are [batch,boxes,4] and scores are [batch,classes,boxes]");
  }
  for (int input = 2; input < c.num_inputs(); ++input) {
    if (c.has_input(input) && ProvablyAtLeast(c.shape(input).NumElements(), 2)) {
      return ExpectOneElement(c, input, "a limit or threshold");
    }
  }
  return c.SetShape(0, {Dim::Unknown(), 3});
}

template <typename T>
std::optional<T> OptionalScalar(const RunContext& c, int input) {
  if (!c.has_input(input) || c.input(input).size() == 0) return std::nullopt;
  return *c.input<T>(input);
}

Status RunNonMaxSuppression(RunContext& c) {
  const Criteria criteria{
      .max_count = OptionalScalar<int64_t>(c, 2).value_or(0),
      .iou_threshold = OptionalScalar<float>(c, 3).value_or(0),
      .score_threshold = OptionalScalar<float>(c, 4),
      .read_box = c.attrs().Bool("center_point_box") ? Box::FromCenter : Box::FromCorners};
  const Tensor& scores = c.input(1);
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  std::vector<std::vector<int64_t>> chosen(count == 0 ? 0 : scores.size() / count);
  c.ParallelFor(std::ssize(chosen), 8 * count, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      chosen[row] = ChooseBoxes(c.input<float>(0) + (row / classes * count * 4),
                                scores.values<float>().slice(row * count, count), criteria);
    }
  });
  int64_t total = 0;
  for (const auto& boxes : chosen) total += std::ssize(boxes);
  ASSIGN_OR_RETURN(Tensor * y, c.AllocateOutput(0, {total, 3}));
  int64_t* out = y->data<int64_t>();
  for (int64_t row = 0; row < std::ssize(chosen); ++row) {
    for (const int64_t box : chosen[row]) {
      for (const int64_t value : {row / classes, row % classes, box}) *out++ = value;
    }
  }
  return OkStatus();
}

REG_OP(NonMaxSuppression)
    .Doc("Picks boxes by score, skipping those that overlap a picked one too much.")
    .INPUT(boxes, "f32")
    .INPUT(scores, "f32")
    .OPTIONAL_INPUT(max_output_boxes_per_class, "i64")
    .OPTIONAL_INPUT(iou_threshold, "f32")
    .OPTIONAL_INPUT(score_threshold, "f32")
    .OUTPUT(selected_indices, "i64")
    .ATTR(center_point_box, Int, 0)
    .AcceptsUnranked()
    .SizesOutputs()
    .Infer(InferNonMaxSuppression)
    .UnboundedWork()
    .Kernel(RunNonMaxSuppression);

}  // namespace
}  // namespace openatc
