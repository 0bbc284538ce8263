// The detection operators that CANN has built in, as Ascend's model zoo exports them.
#include <llvm/ADT/STLExtras.h>

#include "parser/onnx/ops/expansion.h"

namespace openatc {
namespace {

// The scores' type also holds the classes, and float16 counts no further than this.
constexpr int64_t kMaxHalfClasses = 2049;

Status BatchMultiClassNms(ImportContext& c) {
  // It only lets the NPU keep areas within the range of float16.
  c.attrs.Erase("image_size");
  Value* boxes = c.input(0);
  Value* scores = c.input(1);
  if (c.num_inputs() > 2) RefuseOption(c, "an input after the scores");
  if (scores->dtype() == DType::kF16 && ProvablyAtLeast(scores->shape()[2], kMaxHalfClasses + 1)) {
    return Invalid("float16 cannot number {} classes", scores->shape()[2])
        .Fix("export the scores as float32");
  }
  const std::vector<Value*> picked =
      c.MultiOp("BatchMultiClassNMS", {Widened(c, boxes), Widened(c, scores)}, 4, c.attrs);
  const DType class_type = scores->dtype() == DType::kF16 ? DType::kF16 : DType::kF32;
  return c.Return({c.Cast(picked[0], boxes->dtype()), c.Cast(picked[1], scores->dtype()),
                   c.Cast(picked[2], class_type), picked[3]});
}

// The rois may have another float type than the maps.
Status RoiExtractor(ImportContext& c) {
  std::vector<Value*> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(Widened(c, c.input(i)));
  return c.Return(c.Cast(c.Op("RoiExtractor", inputs, c.attrs), c.input(0)->dtype()));
}

// Exporters write one number for both axes as an int or as a list.
Dims TakeSizes(ImportContext& c, std::string_view name, int64_t fallback) {
  const Attribute* given = c.attrs.Find(name);
  Dims sizes = given != nullptr && given->kind() == AttrKind::kInt
                   ? Dims{c.TakeInt(name)}
                   : c.TakeInts(name).value_or(Dims{fallback});
  if (sizes.size() == 1) sizes.push_back(int64_t{sizes[0]});
  return sizes;
}

// GE's form has a 1 for the batch and the channels first.
Dims TakeSteps(ImportContext& c, std::string_view name) {
  const Dims steps = TakeSizes(c, name, 1);
  return steps.size() == 4 && steps[0] == 1 && steps[1] == 1 ? Dims{steps[2], steps[3]} : steps;
}

Dims TakePads(ImportContext& c) {
  const Dims pads = TakeSizes(c, "pads", 0);
  if (pads.size() == 2) return {pads[0], pads[1], pads[0], pads[1]};
  if (pads.size() == 4 && pads[1] != pads[2]) {
    c.Fail(Unsupported("pads {} mean one thing in ONNX's order and another in GE's", ToString(pads))
               .Fix("give two numbers, for the height and the width"));
  }
  return pads;
}

// The channels of `offset` are all shifts along x, then all along y, and then all of the mask. ONNX
// has a y and an x for each sample, and the mask apart.
Status DeformableConv2d(ImportContext& c) {
  Value* offset = Widened(c, c.input(2));
  Value* weights = Widened(c, c.input(1));
  // Several exporters misspell the name.
  const int64_t offset_groups = c.TakeInt("deformable_groups", c.TakeInt("defomable_groups", 1));
  const int64_t groups = c.TakeInt("groups", 1);
  const Attributes window = {{"strides", TakeSteps(c, "strides")},
                             {"dilations", TakeSteps(c, "dilations")},
                             {"pads", TakePads(c)},
                             {"offset_group", offset_groups}};
  c.attrs.Erase("im2col_step");  // how many images mmcv takes at a time
  if (c.TakeInt("bias", 0) != 0) c.input(3);
  if (c.TakeString("data_format", "NCHW") != "NCHW") RefuseOption(c, "a data_format but NCHW");
  if (c.TakeInt("modulated", 1) == 0) RefuseOption(c, "modulated=0");
  RefuseTheRest(c, 4);
  ExpectDims(c, weights, Shape::OfRank(4), "the weight");
  const Dim samples = weights->shape()[2] * weights->shape()[3] * offset_groups;
  ExpectDims(c, offset, Shape{c.input(0)->shape()[0], samples * 3}.Append(Shape::OfRank(2)),
             "the offset");

  const std::vector<Value*> parts = c.MultiOp("Split", {offset}, 3, {{"axis", 1}});
  Value* pairs = Join(c, {Unsqueezed(c, parts[1], {2}), Unsqueezed(c, parts[0], {2})}, 2);
  Value* shape = Join(c, {c.Ints({0, -1}), c.Op("Shape", {offset}, {{"start", 2}})}, 0);
  Value* columns =
      c.Op("DeformColumns",
           {Widened(c, c.input(0)), weights, c.Op("Reshape", {pairs, shape}), parts[2]}, window);
  Value* y = c.Op(
      "Conv",
      {columns, c.Op("Reshape", {weights, c.Ints({0, -1, 1, 1})}), Widened(c, c.optional_input(3))},
      {{"group", groups}});
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

// The names are not ONNX's, so a user's own operator comes first.
const OnnxImporters kRows(
    {
        {"BatchMultiClassNMS", 1, BatchMultiClassNms,
         "BatchMultiClassNMS(boxes:T scores:T -> nmsed_boxes:T nmsed_scores:T? nmsed_classes:T? "
         "nmsed_num:i32?) image_size:ListInt"},
        {"DeformableConv2D", 1, DeformableConv2d,
         "(x:T weight:T offset:T bias:T? -> y:T) deformable_groups=1 dilations:ListInt groups=1 "
         "pads:ListInt strides:ListInt",
         "CANN's convolution whose sampling points are moved and weighted by `offset`."},
        {"RoiExtractor", 1, RoiExtractor},
    },
    kOnnxDomain, /*are_withdrawn=*/true);

}  // namespace
}  // namespace openatc
