// The layers of SSD, Faster R-CNN and R-FCN.
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

#include "base/quote.h"
#include "parser/caffe/layer.h"
#include "parser/caffe/literals.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc::caffe {
namespace {

// Boxes of one position. Published detectors have a few dozen at most.
constexpr size_t kMaxBoxes = 1 << 12;

Value* FloatList(Layer& c, ArrayRef<float> values, int64_t columns = 0) {
  const auto count = static_cast<int64_t>(values.size());
  return c.Constant(
      Tensor::Of<float>(columns == 0 ? Dims{count} : Dims{count / columns, columns}, values));
}

std::vector<float> PositiveFloats(const Message& param, std::string_view field,
                                  std::vector<float> fallback = {}) {
  std::vector<float> values = param.Floats(field);
  if (values.size() > kMaxBoxes || !llvm::all_of(values, [](float value) { return value > 0; })) {
    (void)param.Fail(field,
                     Invalid("{} is out of range", field)
                         .Fix(fmt::format("give at most {} values, each above 0", kMaxBoxes)));
    return fallback;
  }
  return values.empty() ? fallback : values;
}

Status CheckBoxCount(size_t count) {
  if (count <= kMaxBoxes) return OkStatus();
  return Unsupported("each position has {} boxes", count)
      .Fix(fmt::format("give sizes and ratios for at most {}", kMaxBoxes));
}

// Other than 1, and each once.
std::vector<float> AspectRatios(const Message& param) {
  const bool flips = param.Bool("flip", true);
  std::vector<float> ratios = {1};
  for (const float ratio : PositiveFloats(param, "aspect_ratio")) {
    if (llvm::any_of(ratios, [&](float seen) { return std::fabs(ratio - seen) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (flips) ratios.push_back(1 / ratio);
  }
  return {ratios.begin() + 1, ratios.end()};
}

// The corners of each box of one position, in pixels from its centre.
Result<std::vector<float>> PriorCorners(const Message& param) {
  const std::vector<float> least = PositiveFloats(param, "min_size");
  const std::vector<float> most = PositiveFloats(param, "max_size");
  const std::vector<float> ratios = AspectRatios(param);
  if (least.empty() || (!most.empty() && most.size() != least.size())) {
    return param.Fail("max_size",
                      Invalid("it has {} min_size and {} max_size", least.size(), most.size())
                          .Fix("give one or more min_size, and a max_size for each or for none"));
  }
  RETURN_IF_ERROR(CheckBoxCount((least.size() * (1 + ratios.size())) + most.size()));
  std::vector<float> corners;
  const auto add = [&](float width, float height) {
    corners.insert(corners.end(), {-width / 2, -height / 2, width / 2, height / 2});
  };
  for (size_t i = 0; i < least.size(); ++i) {
    const float size = least[i];
    add(size, size);
    if (!most.empty()) add(std::sqrt(size * most[i]), std::sqrt(size * most[i]));
    for (const float ratio : ratios) add(size * std::sqrt(ratio), size / std::sqrt(ratio));
  }
  return corners;
}

// As [height, width], from the field `both` or from STEM_h and STEM_w. Null if there is none.
Value* PairOf(Layer& c, const Message& param, std::string_view both, const std::string& stem) {
  const std::vector<float> one = PositiveFloats(param, both);
  std::vector<float> pair = PositiveFloats(param, stem + "_h");
  llvm::append_range(pair, PositiveFloats(param, stem + "_w"));
  if (one.empty() && pair.empty()) return nullptr;
  if (one.size() == 1 && pair.empty()) return FloatList(c, {one[0], one[0]});
  if (one.empty() && pair.size() == 2 && param.All(stem + "_h").size() == 1)
    return FloatList(c, pair);
  return c.Fail(Invalid("{0}, {1}_h and {1}_w do not give one height and one width", both, stem)
                    .Fix("give the first, or the other two"));
}

Value* SizesOf(Layer& c, Value* images) {
  if (images->shape().rank() != 4) {
    return c.Fail(
        Invalid("the bottom {} is {}, and needs 4 axes", Quote(images->name), images->shape()));
  }
  return c.Op("Shape", {images}, {{"start", 2}});
}

// The top is [1,2,4*boxes]: corners as shares of the image, and then variances. It follows from
// shapes alone, so it is a constant unless they are free.
Status PriorBox(Layer& c) {
  const Message param = c.Param("prior_box_param",
                                "min_size max_size aspect_ratio flip clip variance img_size img_h "
                                "img_w step step_h step_w offset");
  ASSIGN_OR_RETURN(const std::vector<float> corners, PriorCorners(param));
  const std::vector<float> variances = PositiveFloats(param, "variance", {0.1F});
  if (variances.size() != 1 && variances.size() != 4) {
    return param.Fail("variance",
                      Invalid("it has {} variances", variances.size()).Fix("give 1 or 4"));
  }
  Value* image = PairOf(c, param, "img_size", "img");
  if (image == nullptr || c.num_inputs() != 1) RETURN_IF_ERROR(c.CheckCounts(2, 1));
  if (image == nullptr) image = c.Cast(SizesOf(c, c.input(1)), DType::kF32);
  Value* steps = PairOf(c, param, "step", "step");
  Value* grid = c.Cast(SizesOf(c, c.input(0)), DType::kF32);
  if (steps == nullptr) steps = c.Op("Div", {image, grid});

  const auto by_corner = [&](Value* pair) { return c.Op("Gather", {pair, c.Ints({1, 0, 1, 0})}); };
  const auto positions = [&](int axis, DimsRef new_axes, ArrayRef<float> corners_moved) {
    Value* counted = c.Cast(CountTo(c, SizeAlong(c, c.input(0), axis)), DType::kF32);
    return c.Op("Mul", {Unsqueezed(c, counted, new_axes), FloatList(c, corners_moved)});
  };
  Value* cells =
      c.Op("Add", {positions(2, {1, 2, 3}, {0, 1, 0, 1}), positions(3, {1, 2}, {1, 0, 1, 0})});
  Value* centres =
      c.Op("Mul", {c.Op("Add", {cells, c.Float(param.Float("offset", 0.5))}), by_corner(steps)});
  Value* boxes = c.Op("Div", {c.Op("Add", {centres, FloatList(c, corners, 4)}), by_corner(image)});
  if (param.Bool("clip", false)) boxes = c.Op("Clip", {boxes, c.Float(0), c.Float(1)});
  Value* spreads = c.Op("Expand", {FloatList(c, variances), c.Op("Shape", {boxes})});
  return c.Return(c.Op("Reshape", {Join(c, {boxes, spreads}, 0), c.Ints({1, 2, -1})}));
}

// A fourth bottom is the image, which SSD only draws on. Nothing is drawn or saved here.
Status DetectionOutput(Layer& c) {
  constexpr std::string_view kCodes[] = {"CORNER", "CENTER_SIZE", "CORNER_SIZE"};
  const Message param =
      c.Param("detection_output_param",
              "num_classes share_location background_label_id nms_param code_type clip keep_top_k "
              "variance_encoded_in_target confidence_threshold save_output_param visualize "
              "visualize_threshold save_file");
  if (c.num_inputs() != 4 || c.input(3)->shape().rank() != 4) RETURN_IF_ERROR(c.CheckCounts(3, 1));
  const Message nms = param.Child("nms_param").Knowing("nms_threshold top_k eta");
  const double threshold = nms.Float("nms_threshold", 0.3);
  const double eta = nms.Float("eta", 1);
  if (!(threshold >= 0 && eta > 0 && eta <= 1)) {
    return nms.Fail("eta",
                    Invalid("nms_threshold is {}, and eta {}", threshold, eta)
                        .Fix("give a threshold of 0 or more, and an eta above 0 and at most 1"));
  }
  Value* priors = c.input(2);
  if (priors->shape().rank() > 3) priors = c.Op("Reshape", {priors, c.Ints({0, 0, -1})});
  return c.Return(c.Op(
      "DetectionOutput", {c.Op("Flatten", {c.input(0)}), c.Op("Flatten", {c.input(1)}), priors},
      {{"num_classes", param.Positive("num_classes")},
       {"share_location", param.Bool("share_location", true)},
       {"background_label_id", param.Int("background_label_id", 0)},
       {"code_type", kCodes[param.Enum("code_type", kCodes, 0, /*first_number=*/1)]},
       {"variance_encoded_in_target", param.Bool("variance_encoded_in_target", false)},
       {"clip", param.Bool("clip", false)},
       {"confidence_threshold",
        param.Float("confidence_threshold", std::numeric_limits<float>::lowest())},
       {"nms_threshold", threshold},
       {"eta", eta},
       {"top_k", nms.Int("top_k", -1)},
       {"keep_top_k", param.Int("keep_top_k", -1)}}));
}

// The defaults are those that Faster R-CNN tests with.
struct ProposalRule {
  int64_t feat_stride = 16;
  int64_t base_size = 16;
  int64_t min_size = 16;
  std::vector<float> ratios = {0.5, 1, 2};
  std::vector<float> scales = {8, 16, 32};
  int64_t pre_nms_topn = 6000;
  int64_t post_nms_topn = 300;
  double nms_thresh = 0.7;
};

Status Propose(Layer& c, Value* image_info, const ProposalRule& rule) {
  if (c.num_outputs() != 2) RETURN_IF_ERROR(c.CheckCounts(3, 1));
  RETURN_IF_ERROR(CheckBoxCount(rule.ratios.size() * rule.scales.size()));
  const auto base = static_cast<float>(rule.base_size);
  const float centre = (base - 1) / 2;
  std::vector<float> anchors;
  for (const float ratio : rule.ratios) {
    const float width = std::round(std::sqrt(base * base / ratio));
    const float height = std::round(width * ratio);
    for (const float scale : rule.scales) {
      const float x = (width * scale - 1) / 2;
      const float y = (height * scale - 1) / 2;
      anchors.insert(anchors.end(), {centre - x, centre - y, centre + x, centre + y});
    }
  }
  return c.Return(c.MultiOp("Proposal",
                            {c.input(0), c.input(1), image_info, FloatList(c, anchors, 4)}, 2,
                            {{"feat_stride", rule.feat_stride},
                             {"min_size", rule.min_size},
                             {"pre_nms_topn", rule.pre_nms_topn},
                             {"post_nms_topn", rule.post_nms_topn},
                             {"nms_thresh", rule.nms_thresh}}));
}

Status Proposal(Layer& c) {
  const Message param =
      c.Param("proposal_param",
              "feat_stride base_size min_size ratio scale pre_nms_topn post_nms_topn nms_thresh");
  const ProposalRule usual;
  return Propose(c, c.input(2),
                 {.feat_stride = param.Positive("feat_stride", usual.feat_stride),
                  .base_size = param.Positive("base_size", usual.base_size),
                  .min_size = param.Int("min_size", usual.min_size),
                  .ratios = PositiveFloats(param, "ratio", usual.ratios),
                  .scales = PositiveFloats(param, "scale", usual.scales),
                  .pre_nms_topn = param.Positive("pre_nms_topn", usual.pre_nms_topn),
                  .post_nms_topn = param.Positive("post_nms_topn", usual.post_nms_topn),
                  .nms_thresh = param.Float("nms_thresh", usual.nms_thresh)});
}

// The text is YAML. As published, it is Python's literals too, but for the tag of a tuple.
Result<ProposalRule> ReadPythonRule(std::string text) {
  constexpr std::string_view kTag = "!!python/tuple";
  if (const size_t at = text.find(kTag); at != std::string::npos) text.erase(at, kTag.size());
  ASSIGN_OR_RETURN(const Attributes params, ParseLiterals(text));
  ProposalRule rule;
  for (const auto& [name, value] : params) {
    const Result<Attribute> floats = ConvertAttribute(value, AttrKind::kListFloat);
    if (name == "feat_stride" && value.kind() == AttrKind::kInt && value.Int() > 0) {
      rule.feat_stride = value.Int();
    } else if (name == "scales" && floats.ok()) {
      rule.scales = floats->Floats();
    } else {
      return Unsupported("the entry {} is not a positive feat_stride or a list of scales",
                         Quote(name))
          .Fix("write the layer as type Proposal, with a proposal_param");
    }
  }
  return rule;
}

// The published networks of Faster R-CNN and R-FCN have the layer in Python.
Status PythonProposal(Layer& c) {
  const Message param = c.Param("python_param", "module layer param_str share_in_parallel");
  const Result<ProposalRule> rule = ReadPythonRule(param.String("param_str"));
  if (!rule.ok()) return param.Fail("param_str", rule.status().At("param_str"));
  Value* info = c.Op("Reshape", {c.input(2), c.Ints({-1})});
  return Propose(c, Cut(c, info, 0, c.Ints({0}), c.Ints({3})), *rule);
}

// Files declare them as [n,5], [n,5,1,1] or [1,1,n,5].
Value* Regions(Layer& c) {
  Value* rois = c.input(1);
  const Shape& shape = rois->shape();
  if (shape.rank() <= 2) return rois;
  return c.Op("Flatten", {rois}, {{"axis", shape[-1] == 5 ? shape.rank() - 1 : 1}});
}

Status RoiPooling(Layer& c) {
  const Message param = c.Param("roi_pooling_param", "pooled_h pooled_w spatial_scale");
  return c.Return(
      c.Op("MaxRoiPool", {c.input(0), Regions(c)},
           {{"pooled_shape", Dims{param.Positive("pooled_h"), param.Positive("pooled_w")}},
            {"spatial_scale", param.Float("spatial_scale", 1)}}));
}

Status PsRoiPooling(Layer& c) {
  const Message param = c.Param("psroi_pooling_param", "spatial_scale output_dim group_size");
  return c.Return(c.Op("PsRoiPool", {c.input(0), Regions(c)},
                       {{"spatial_scale", param.Float("spatial_scale")},
                        {"output_dim", param.Positive("output_dim")},
                        {"group_size", param.Positive("group_size")}}));
}

const LayerImporters kRows({
    {"DetectionOutput", Row<DetectionOutput, kAny>},
    {"PSROIPooling", Row<PsRoiPooling, 2>},
    {"PriorBox", Row<PriorBox, kAny>},
    {"Proposal", Row<Proposal, 3, kAny>},
    {"ROIPooling", Row<RoiPooling, 2>},
    {"rpn.proposal_layer.ProposalLayer", Row<PythonProposal, 3, kAny>},
});

}  // namespace
}  // namespace openatc::caffe
