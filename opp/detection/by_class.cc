// The last step of a detector: suppression within each class, and then the best of all classes.
#include <algorithm>
#include <cmath>
#include <vector>

#include "opp/image/boxes.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

struct Detection {
  float score;
  int64_t label;
  Box box;
};

struct Selection {
  float score_threshold = 0;
  int64_t background = -1;
  Suppression suppression;
  int64_t max_total = 0;
};

using BoxOf = FunctionRef<Box(int64_t index, int64_t label)>;

// For one image, whose `scores` are [count,classes]. Best first; of equal scores, the lower class.
std::vector<Detection> Detect(RunContext& c, const float* scores, int64_t count, int64_t classes,
                              BoxOf box_of, const Selection& selection) {
  if (count == 0) return {};
  std::vector<std::vector<Candidate>> by_class(classes);
  int64_t total = 0;
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t label = 0; label < classes; ++label, ++scores) {
      if (!(*scores > selection.score_threshold) || label == selection.background) continue;
      by_class[label].push_back({*scores, index});
      ++total;
    }
  }
  if (total == 0) return {};
  // No class can place more than the total.
  Suppression rule = selection.suppression;
  rule.max_kept = std::min(rule.max_kept, selection.max_total);
  c.ParallelFor(classes, 256 * total / classes, [&](int64_t begin, int64_t end) {
    for (int64_t label = begin; label < end; ++label) {
      const auto box = [&](int64_t index) { return box_of(index, label); };
      by_class[label] = Suppress(std::move(by_class[label]), box, rule);
    }
  });
  std::vector<Detection> detections;
  for (int64_t label = 0; label < classes; ++label) {
    for (const Candidate& kept : by_class[label]) {
      detections.push_back({kept.score, label, box_of(kept.index, label)});
    }
  }
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  detections.resize(std::min(std::ssize(detections), selection.max_total));
  return detections;
}

float* Write(const Box& box, float* out) {
  for (const float side : {box.left, box.top, box.right, box.bottom}) *out++ = side;
  return out;
}

Status InferMultiClassNms(InferContext& c) {
  const Shape& boxes = c.shape(0);
  const Shape& scores = c.shape(1);
  const bool may_share = !ProvablyDiffer(boxes[2], 1);
  if (scores.rank() != 3 ||
      ProvablyDiffer(boxes, Shape{scores[0], scores[1], may_share ? boxes[2] : scores[2], 4})) {
    return Invalid("boxes {} and scores {} do not fit", boxes, scores)
        .Fix("scores are [batch,boxes,classes], and boxes [batch,boxes,classes or 1,4]");
  }
  for (const char* name : {"max_size_per_class", "max_total_size"}) {
    const int64_t limit = c.attrs().Int(name);
    if (limit < 1) return Invalid("{} is {}", name, limit).Fix("give 1 or more");
  }
  const Shape slots = {scores[0], c.attrs().Int("max_total_size")};
  RETURN_IF_ERROR(c.SetShape(0, slots.Append({4})));
  RETURN_IF_ERROR(c.SetShape(1, slots));
  RETURN_IF_ERROR(c.SetShape(2, slots));
  return c.SetShape(3, {scores[0]});
}

Status RunMultiClassNms(RunContext& c) {
  const Attributes& attrs = c.attrs();
  const Selection selection{.score_threshold = attrs.Float("score_threshold"),
                            .suppression = {.iou_threshold = attrs.Float("iou_threshold"),
                                            .max_kept = attrs.Int("max_size_per_class")},
                            .max_total = attrs.Int("max_total_size")};
  const int64_t count = c.input(1).dim(1);
  const int64_t classes = c.input(1).dim(2);
  const int64_t sets = c.input(0).dim(2);
  for (int i = 0; i < 3; ++i) std::fill_n(c.output<float>(i), c.output(i).size(), 0.0F);
  for (int64_t image = 0; image < c.input(0).dim(0); ++image) {
    const float* boxes = c.input<float>(0) + (image * count * sets * 4);
    const auto box_of = [&](int64_t index, int64_t label) {
      const float* sides = boxes + (4 * (index * sets + label % sets));
      return Box{sides[0], sides[1], sides[2], sides[3]};
    };
    const std::vector<Detection> detections =
        Detect(c, c.input<float>(1) + (image * count * classes), count, classes, box_of, selection);
    int64_t slot = image * selection.max_total;
    for (const Detection& detection : detections) {
      Write(detection.box, c.output<float>(0) + (4 * slot));
      c.output<float>(1)[slot] = detection.score;
      c.output<float>(2)[slot++] = static_cast<float>(detection.label);
    }
    c.output<int32_t>(3)[image] = static_cast<int32_t>(detections.size());
  }
  return OkStatus();
}

REG_OP(BatchMultiClassNMS)
    .Doc("Picks the best boxes of each image, suppressing overlaps within each class.")
    .INPUT(boxes, "f32")
    .INPUT(scores, "f32")
    .OUTPUT(nmsed_boxes, "f32")
    .OUTPUT(nmsed_scores, "f32")
    .OUTPUT(nmsed_classes, "f32")
    .OUTPUT(nmsed_num, "i32")
    .REQUIRED_ATTR(iou_threshold, Float)
    .REQUIRED_ATTR(max_size_per_class, Int)
    .REQUIRED_ATTR(max_total_size, Int)
    .REQUIRED_ATTR(score_threshold, Float)
    .Infer(InferMultiClassNms)
    .UnboundedWork()
    .Kernel(RunMultiClassNms);

// How four predicted numbers move a prior box.
enum class BoxCode : uint8_t { kCorner, kCenterSize, kCornerSize };

Result<BoxCode> BoxCodeOf(const Attributes& attrs) {
  return Choice<BoxCode>(attrs, "code_type", {"CORNER", "CENTER_SIZE", "CORNER_SIZE"});
}

// `variances` is null where the offsets include them.
Box Decode(BoxCode code, const float* sides, const float* offsets, const float* variances) {
  const Box prior{sides[0], sides[1], sides[2], sides[3]};
  const auto offset = [&](int i) { return variances ? variances[i] * offsets[i] : offsets[i]; };
  const float width = code == BoxCode::kCorner ? 1 : prior.width();
  const float height = code == BoxCode::kCorner ? 1 : prior.height();
  if (code == BoxCode::kCenterSize) {
    return Box::FromCenter((offset(0) * width) + ((prior.left + prior.right) / 2),
                           (offset(1) * height) + ((prior.top + prior.bottom) / 2),
                           std::exp(offset(2)) * width, std::exp(offset(3)) * height);
  }
  return {prior.left + (offset(0) * width), prior.top + (offset(1) * height),
          prior.right + (offset(2) * width), prior.bottom + (offset(3) * height)};
}

constexpr int64_t kDetectionColumns = 7;

Status InferDetectionOutput(InferContext& c) {
  const Attributes& attrs = c.attrs();
  RETURN_IF_ERROR(BoxCodeOf(attrs).status());
  const int64_t classes = attrs.Int("num_classes");
  if (classes < 1 || classes > INT32_MAX) return Invalid("num_classes is {}", classes);
  const Shape& priors = c.shape(2);
  const Dim count = FloorDiv(priors[2], 4);
  const int64_t rows = attrs.Bool("variance_encoded_in_target") ? 1 : 2;
  if (priors.rank() != 3 || priors[0] == 0 || ProvablyAtLeast(rows - 1, priors[1]) ||
      ProvablyDiffer(priors[2], count * 4)) {
    return Invalid("the priors are {}", priors).Fix("give them the shape [1,2,4*boxes]");
  }
  const Shape offsets = {c.shape(1)[0], count * 4 * (attrs.Bool("share_location") ? 1 : classes)};
  const Shape scores = {c.shape(0)[0], count * classes};
  if (ProvablyDiffer(c.shape(0), offsets) || ProvablyDiffer(c.shape(1), scores)) {
    return Invalid("{} priors and {} classes need locations {} and confidences {}, not {} and {}",
                   count, classes, offsets, scores, c.shape(0), c.shape(1))
        .Fix("correct num_classes, or the number of priors at each position");
  }
  return c.SetShape(0, {1, 1, Dim::Unknown(), kDetectionColumns});
}

int64_t LimitOf(const Attributes& attrs, std::string_view name) {
  return attrs.Int(name) < 0 ? INT64_MAX : attrs.Int(name);
}

// Without any detection, each image has one row of -1.
Status WriteDetections(RunContext& c, std::vector<std::vector<Detection>> of_images) {
  int64_t total = 0;
  for (const std::vector<Detection>& detections : of_images) total += std::ssize(detections);
  if (total == 0) {
    of_images.assign(of_images.size(), {{-1, -1, {-1, -1, -1, -1}}});
    total = std::ssize(of_images);
  }
  ASSIGN_OR_RETURN(Tensor * y, c.AllocateOutput(0, {1, 1, total, kDetectionColumns}));
  float* out = y->data<float>();
  for (size_t image = 0; image < of_images.size(); ++image) {
    std::ranges::stable_sort(of_images[image], {}, &Detection::label);
    for (const Detection& detection : of_images[image]) {
      *out++ = static_cast<float>(image);
      *out++ = static_cast<float>(detection.label);
      *out++ = detection.score;
      out = Write(detection.box, out);
    }
  }
  return OkStatus();
}

Status RunDetectionOutput(RunContext& c) {
  const Attributes& attrs = c.attrs();
  const Selection selection{.score_threshold = attrs.Float("confidence_threshold"),
                            .background = attrs.Int("background_label_id"),
                            .suppression = {.iou_threshold = attrs.Float("nms_threshold"),
                                            .max_examined = LimitOf(attrs, "top_k"),
                                            .threshold_decay = attrs.Float("eta")},
                            .max_total = LimitOf(attrs, "keep_top_k")};
  const BoxCode code = *BoxCodeOf(attrs);
  const bool clips = attrs.Bool("clip");
  const bool has_variances = !attrs.Bool("variance_encoded_in_target");
  const int64_t classes = attrs.Int("num_classes");
  const int64_t sets = attrs.Bool("share_location") ? 1 : classes;
  const int64_t count = c.input(2).dim(2) / 4;
  const float* priors = c.input<float>(2);
  std::vector<std::vector<Detection>> of_images(c.input(0).dim(0));
  for (int64_t image = 0; image < std::ssize(of_images); ++image) {
    const float* offsets = c.input<float>(0) + (image * count * sets * 4);
    const auto box_of = [&](int64_t index, int64_t label) {
      const Box box =
          Decode(code, priors + (4 * index), offsets + (4 * (index * sets + label % sets)),
                 has_variances ? priors + (4 * (count + index)) : nullptr);
      return clips ? box.Clipped(1, 1) : box;
    };
    of_images[image] =
        Detect(c, c.input<float>(1) + (image * count * classes), count, classes, box_of, selection);
  }
  return WriteDetections(c, std::move(of_images));
}

// A row of `detections` is the image, the class, the score and the box. A negative limit is none.
REG_OP(DetectionOutput)
    .Doc("SSD's detections, from offsets to prior boxes and scores for each class.")
    .INPUT(locations, "f32")
    .INPUT(confidences, "f32")
    .INPUT(priors, "f32")
    .OUTPUT(detections, "f32")
    .REQUIRED_ATTR(num_classes, Int)
    .REQUIRED_ATTR(confidence_threshold, Float)
    .REQUIRED_ATTR(nms_threshold, Float)
    .ATTR(background_label_id, Int, 0)
    .ATTR(clip, Int, 0)
    .ATTR(code_type, String, "CORNER")
    .ATTR(eta, Float, 1.0)
    .ATTR(keep_top_k, Int, -1)
    .ATTR(share_location, Int, 1)
    .ATTR(top_k, Int, -1)
    .ATTR(variance_encoded_in_target, Int, 0)
    .SizesOutputs()
    .Infer(InferDetectionOutput)
    .UnboundedWork()
    .Kernel(RunDetectionOutput);

}  // namespace
}  // namespace openatc
