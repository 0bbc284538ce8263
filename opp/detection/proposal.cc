// Faster R-CNN's choice of regions. Its boxes include their last pixel: [0,15] is 16 wide.
#include <cmath>
#include <vector>

#include "opp/image/boxes.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferProposal(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 4, "the scores"));
  const Shape& scores = c.shape(0);
  const Dim anchors = c.shape(3)[0];
  if (ProvablyDiffer(c.shape(3), Shape{anchors, 4})) {
    return Invalid("the anchors are {}, and not boxes", c.shape(3));
  }
  if (ProvablyDiffer(scores[0], 1)) {
    return Invalid("the scores {} are for {} images", scores, scores[0])
        .Fix("run one image at a time, as Caffe does");
  }
  if (ProvablyDiffer(scores[1], anchors * 2) ||
      ProvablyDiffer(c.shape(1), Shape{1, anchors * 4, scores[2], scores[3]})) {
    return Invalid("{} anchors do not suit the scores {} and the offsets {}", anchors, scores,
                   c.shape(1))
        .Fix("each pair of a ratio and a scale needs 2 channels of scores and 4 of offsets");
  }
  if (ProvablyAtLeast(1, c.shape(2).NumElements())) {
    return Invalid("the image's info is {}", c.shape(2)).Fix("give its height, width and scale");
  }
  RETURN_IF_ERROR(c.SetShape(1, {Dim::Unknown(), 1}));
  return c.SetShape(0, {Dim::Unknown(), 5});
}

Box Extent(const Box& box) { return {box.left, box.top, box.right + 1, box.bottom + 1}; }

// Each anchor at each position, moved by its offsets and cut to the image.
std::vector<Box> DecodeBoxes(RunContext& c) {
  const int64_t anchors = c.input(3).dim(0);
  const int64_t columns = c.input(0).dim(3);
  const int64_t area = c.input(0).dim(2) * columns;
  const auto stride = static_cast<float>(c.attrs().Int("feat_stride"));
  const float* image = c.input<float>(2);
  std::vector<Box> boxes(area * anchors);
  c.ParallelFor(std::ssize(boxes), 32, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t position = i / anchors;
      const int64_t row = position / columns;
      const float* sides = c.input<float>(3) + (4 * (i % anchors));
      const float* offsets = c.input<float>(1) + (4 * (i % anchors) * area) + position;
      const Box anchor = Extent({sides[0], sides[1], sides[2], sides[3]});
      const float x = anchor.left + (stride * (position % columns)) + (anchor.width() / 2);
      const float y = anchor.top + (stride * row) + (anchor.height() / 2);
      boxes[i] =
          Box::FromCenter((offsets[0] * anchor.width()) + x, (offsets[area] * anchor.height()) + y,
                          std::exp(offsets[2 * area]) * anchor.width(),
                          std::exp(offsets[3 * area]) * anchor.height())
              .Clipped(image[1] - 1, image[0] - 1);
    }
  });
  return boxes;
}

std::vector<Candidate> LargeEnough(const RunContext& c, const std::vector<Box>& boxes) {
  const ArrayRef<float> image = c.input(2).values<float>();
  const float scale_y = image.size() > 2 ? image[2] : 1;
  const float scale_x = image.size() > 3 ? image[3] : scale_y;
  const auto min_size = static_cast<float>(c.attrs().Int("min_size"));
  const int64_t anchors = c.input(3).dim(0);
  const int64_t area = c.input(0).dim(2) * c.input(0).dim(3);
  // The first half of the channels scores the background.
  const float* scores = c.input<float>(0) + boxes.size();
  std::vector<Candidate> candidates;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    const float score = scores[(i % anchors * area) + (i / anchors)];
    if (boxes[i].width() + 1 >= min_size * scale_x && boxes[i].height() + 1 >= min_size * scale_y &&
        !std::isnan(score)) {
      candidates.push_back({score, i});
    }
  }
  return candidates;
}

Status RunProposal(RunContext& c) {
  const std::vector<Box> boxes = DecodeBoxes(c);
  const std::vector<Candidate> kept =
      Suppress(LargeEnough(c, boxes), [&](int64_t index) { return Extent(boxes[index]); },
               {.iou_threshold = c.attrs().Float("nms_thresh"),
                .max_kept = c.attrs().Int("post_nms_topn"),
                .max_examined = c.attrs().Int("pre_nms_topn")});
  ASSIGN_OR_RETURN(Tensor * rois, c.AllocateOutput(0, {std::ssize(kept), 5}));
  ASSIGN_OR_RETURN(Tensor * scores, c.AllocateOutput(1, {std::ssize(kept), 1}));
  float* out = rois->data<float>();
  for (size_t i = 0; i < kept.size(); ++i) {
    const Box& box = boxes[kept[i].index];
    for (const float value : {0.0F, box.left, box.top, box.right, box.bottom}) *out++ = value;
    scores->data<float>()[i] = kept[i].score;
  }
  return OkStatus();
}

// `image_info` has the height, the width, and the scale of both or of each.
REG_OP(Proposal)
    .Doc("Faster R-CNN's regions, from offsets to anchors and their scores.")
    .INPUT(scores, "f32")
    .INPUT(offsets, "f32")
    .INPUT(image_info, "f32")
    .INPUT(anchors, "f32")
    .OUTPUT(rois, "f32")
    .OUTPUT(roi_scores, "f32")
    .REQUIRED_ATTR(feat_stride, Int)
    .REQUIRED_ATTR(min_size, Int)
    .REQUIRED_ATTR(nms_thresh, Float)
    .REQUIRED_ATTR(post_nms_topn, Int)
    .REQUIRED_ATTR(pre_nms_topn, Int)
    .SizesOutputs()
    .Infer(InferProposal)
    .UnboundedWork()
    .Kernel(RunProposal);

}  // namespace
}  // namespace openatc
