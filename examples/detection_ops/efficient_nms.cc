// EfficientNms: takes candidates best first, and drops those that overlap one that it has kept.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "callbacks.h"

namespace detection {
namespace {

enum Output : uint8_t { kCount, kBoxes, kScores, kClasses, kNumOutputs };
constexpr std::array<ge::DataType, kNumOutputs> kOutputTypes = {ge::DT_INT32, ge::DT_FLOAT,
                                                                ge::DT_FLOAT, ge::DT_INT32};

// Two opposite corners.
using Box = std::array<float, 4>;

float Area(const Box& box) { return std::abs((box[2] - box[0]) * (box[3] - box[1])); }

float Overlap(const Box& a, const Box& b) {
  float shared = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    const float low = std::max(std::min(a[axis], a[axis + 2]), std::min(b[axis], b[axis + 2]));
    const float high = std::min(std::max(a[axis], a[axis + 2]), std::max(b[axis], b[axis + 2]));
    shared *= std::max(high - low, 0.0F);
  }
  return shared > 0 ? shared / (Area(a) + Area(b) - shared) : 0;
}

struct Detection {
  Box box;
  float score;
  int32_t label;
};

class Suppression {
 public:
  explicit Suppression(const gert::EagerOpExecutionContext& context)
      : attrs_(*context.GetAttrs()),
        boxes_(*context.GetInputTensor(0)),
        scores_(*context.GetInputTensor(1)) {}

  std::vector<Detection> Detect(int64_t image) const {
    const auto limit = static_cast<size_t>(*attrs_.GetInt("max_output_boxes"));
    const float threshold = *attrs_.GetFloat("iou_threshold");
    const bool mixes_classes = *attrs_.GetInt("class_agnostic") != 0;
    std::vector<Detection> candidates = Candidates(image);
    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const Detection& a, const Detection& b) { return a.score > b.score; });
    std::vector<Detection> kept;
    for (const Detection& candidate : candidates) {
      if (kept.size() == limit) break;
      const auto hides_it = [&](const Detection& better) {
        return (mixes_classes || better.label == candidate.label) &&
               Overlap(better.box, candidate.box) >= threshold;
      };
      if (std::none_of(kept.begin(), kept.end(), hides_it)) kept.push_back(candidate);
    }
    return kept;
  }

 private:
  std::vector<Detection> Candidates(int64_t image) const {
    const int64_t count = scores_.GetStorageShape()[1];
    const int64_t classes = scores_.GetStorageShape()[2];
    const int64_t background = *attrs_.GetInt("background_class");
    const float threshold = *attrs_.GetFloat("score_threshold");
    const bool has_logits = *attrs_.GetInt("score_activation") != 0;
    std::vector<Detection> candidates;
    for (int64_t anchor = image * count; anchor < (image + 1) * count; ++anchor) {
      for (int64_t label = 0; label < classes; ++label) {
        float score = scores_.GetData<float>()[(anchor * classes) + label];
        if (has_logits) score = 1 / (1 + std::exp(-score));
        if (label == background || !(score >= threshold)) continue;
        candidates.push_back({BoxOf(anchor, label), score, static_cast<int32_t>(label)});
      }
    }
    return candidates;
  }

  Box BoxOf(int64_t anchor, int64_t label) const {
    const gert::Shape& shape = boxes_.GetStorageShape();
    const bool is_shared = shape.GetDimNum() == 3 || shape[2] == 1;
    const float* v =
        boxes_.GetData<float>() + (4 * (is_shared ? anchor : (anchor * shape[2]) + label));
    if (*attrs_.GetInt("box_coding") == 0) return {v[0], v[1], v[2], v[3]};
    return {v[0] - (v[2] / 2), v[1] - (v[3] / 2), v[0] + (v[2] / 2), v[1] + (v[3] / 2)};
  }

  const gert::RuntimeAttrs& attrs_;
  const gert::Tensor& boxes_;
  const gert::Tensor& scores_;
};

std::array<gert::Shape, kNumOutputs> OutputShapes(int64_t batch, int64_t limit) {
  return {{{batch, 1}, {batch, limit, 4}, {batch, limit}, {batch, limit}}};
}

class EfficientNms : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    for (size_t i = 0; i < kNumOutputs; ++i) {
      if (context->SetOutputDataType(i, kOutputTypes[i]) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
      }
    }
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    const gert::RuntimeAttrs& attrs = *context->GetAttrs();
    const int64_t limit = *attrs.GetInt("max_output_boxes");
    const int64_t coding = *attrs.GetInt("box_coding");
    if (limit < 1) return Refuse(context, "max_output_boxes must be at least 1");
    if (coding != 0 && coding != 1) return Refuse(context, "box_coding must be 0 or 1");
    if (std::strcmp(attrs.GetStr("plugin_version"), "1") != 0) {
      return Refuse(context, "plugin_version must be \"1\"");
    }
    const gert::Shape& boxes = *context->GetInputShape(0);
    const gert::Shape& scores = *context->GetInputShape(1);
    if (scores.GetDimNum() != 3 || (!MayEqual(boxes, {scores[0], scores[1], 4}) &&
                                    !MayEqual(boxes, {scores[0], scores[1], 1, 4}) &&
                                    !MayEqual(boxes, {scores[0], scores[1], scores[2], 4}))) {
      return Refuse(context, "scores must be [N,B,C], and boxes [N,B,4], [N,B,1,4] or [N,B,C,4]");
    }
    const auto shapes = OutputShapes(scores[0], limit);
    for (size_t i = 0; i < kNumOutputs; ++i) *context->GetOutputShape(i) = shapes[i];
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    const gert::Shape& input = context->GetInputTensor(1)->GetStorageShape();
    const int64_t limit = *context->GetAttrs()->GetInt("max_output_boxes");
    const auto shapes = OutputShapes(input[0], limit);
    auto* counts = AllocateOutput<int32_t>(context, kCount, shapes[kCount], ge::DT_INT32);
    auto* boxes = AllocateOutput<Box>(context, kBoxes, shapes[kBoxes], ge::DT_FLOAT);
    auto* scores = AllocateOutput<float>(context, kScores, shapes[kScores], ge::DT_FLOAT);
    auto* classes = AllocateOutput<int32_t>(context, kClasses, shapes[kClasses], ge::DT_INT32);
    if (counts == nullptr || boxes == nullptr || scores == nullptr || classes == nullptr) {
      return ge::GRAPH_FAILED;
    }
    const Suppression suppression(*context);
    return context->ParallelFor(input[0], input[1] * input[2], [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) {
        std::vector<Detection> detections = suppression.Detect(image);
        counts[image] = static_cast<int32_t>(detections.size());
        detections.resize(limit);
        for (int64_t i = 0; i < limit; ++i) {
          boxes[(image * limit) + i] = detections[i].box;
          scores[(image * limit) + i] = detections[i].score;
          classes[(image * limit) + i] = detections[i].label;
        }
      }
    });
  }
};

REG_AUTO_MAPPING_OP(EfficientNms);

}  // namespace
}  // namespace detection
