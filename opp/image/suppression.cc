// Choosing the best of boxes that overlap.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "opp/image/boxes.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Box FromCorners(const float* v) {
  return {std::min(v[1], v[3]), std::min(v[0], v[2]), std::max(v[1], v[3]), std::max(v[0], v[2])};
}

Box FromCenter(const float* v) { return Box::FromCenter(v[0], v[1], v[2], v[3]); }

struct Criteria {
  Suppression suppression;
  std::optional<float> score_threshold;
  Box (*read_box)(const float*);
};

// A box whose score is NaN is never chosen.
std::vector<Candidate> ChooseBoxes(const float* boxes, ArrayRef<float> scores,
                                   const Criteria& criteria) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (criteria.score_threshold ? scores[i] > *criteria.score_threshold : !std::isnan(scores[i])) {
      candidates.push_back({scores[i], static_cast<int64_t>(i)});
    }
  }
  const auto box_of = [&](int64_t index) { return criteria.read_box(boxes + (4 * index)); };
  return Suppress(std::move(candidates), box_of, criteria.suppression);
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
      .suppression = {.iou_threshold = OptionalScalar<float>(c, 3).value_or(0),
                      .max_kept = OptionalScalar<int64_t>(c, 2).value_or(0)},
      .score_threshold = OptionalScalar<float>(c, 4),
      .read_box = c.attrs().Bool("center_point_box") ? FromCenter : FromCorners};
  const Tensor& scores = c.input(1);
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  std::vector<std::vector<Candidate>> chosen(count == 0 ? 0 : scores.size() / count);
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
    for (const Candidate& box : chosen[row]) {
      for (const int64_t value : {row / classes, row % classes, box.index}) *out++ = value;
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
