// Operators that reshape, move or index data. Older opsets have as attributes what are now inputs.
#include "opp/shape/computed_target.h"
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

Status Forward(ImportContext& c) { return c.Return({c.input(0)}); }

// Null where the attribute is absent or empty.
Value* OptionalList(ImportContext& c, std::string_view attribute) {
  const auto values = c.TakeInts(attribute);
  return values && !values->empty() ? c.Ints(*values) : nullptr;
}

Value* RequiredList(ImportContext& c, std::string_view attribute) {
  const auto values = c.TakeInts(attribute);
  return values ? c.Ints(*values) : c.Fail(Invalid("attribute \"{}\" is missing", attribute));
}

Status ReshapeFromInput(ImportContext& c) {
  if (c.num_inputs() != 2 || c.num_outputs() != 1) return Direct(c);  // which says what is wrong
  return c.Return(AddReshape(c, c.input(0), c.input(1), c.attrs));
}

Status ReshapeFromAttribute(ImportContext& c) {
  c.attrs.Erase("consumed_inputs");
  return c.Emit("Reshape", {c.input(0), RequiredList(c, "shape")});
}

Status SqueezeFromAttribute(ImportContext& c) {
  return c.Emit("Squeeze", {c.input(0), OptionalList(c, "axes")});
}

Status UnsqueezeFromAttribute(ImportContext& c) {
  return c.Emit("Unsqueeze", {c.input(0), RequiredList(c, "axes")});
}

Status ConcatWithDefaultAxis(ImportContext& c) {
  c.attrs.Set("axis", c.TakeInt("axis", 1));
  return Direct(c);
}

// Opset 1 also takes the sizes as an input of the data's type.
Status SplitFromAttribute(ImportContext& c) {
  Value* sizes = OptionalList(c, "split");
  if (c.optional_input(1) != nullptr) sizes = c.Cast(c.input(1), DType::kI64);
  return c.Emit("Split", {c.input(0), sizes});
}

Status SliceFromAttributes(ImportContext& c) {
  return c.Emit("Slice", {c.input(0), RequiredList(c, "starts"), RequiredList(c, "ends"),
                          OptionalList(c, "axes")});
}

Status TileOneAxis(ImportContext& c) {
  const auto as_list = [&](int input) {
    return c.Op("Reshape", {c.Cast(c.input(input), DType::kI64), c.Ints({1})});
  };
  Value* rank = c.Op("Shape", {c.Op("Shape", {c.input(0)})});
  Value* ones = c.Op("Expand", {c.Int(1), rank});
  return c.Emit("Tile", {c.input(0), c.Op("ScatterElements", {ones, as_list(2), as_list(1)})});
}

Status PadFromAttributes(ImportContext& c) {
  Value* pads = RequiredList(c, c.attrs.Has("paddings") ? "paddings" : "pads");
  const float value = c.TakeFloat("value", 0.0F);
  Value* x = c.input(0);
  return c.Emit("Pad",
                {x, pads, kRealTypes.Has(x->dtype()) ? c.Scalar(x->dtype(), value) : nullptr});
}

Status ScatterAsElements(ImportContext& c) { return c.Emit("ScatterElements", c.inputs); }

const OnnxImporters kRows({
    {"CenterCropPad", 18, Direct},
    {"Compress", 9, Direct},
    {"Concat", 1, ConcatWithDefaultAxis},
    {"Concat", 4, Direct},
    {"ConstantOfShape", 9, Direct},
    {"DepthToSpace", 1, Direct},
    {"Expand", 1, Direct},
    {"EyeLike", 9, Direct},
    {"Flatten", 1, Direct},
    {"Gather", 1, Direct},
    {"GatherElements", 11, Direct},
    {"GatherND", 11, Direct},
    {"Identity", 1, Forward},
    {"NonZero", 9, Direct},
    {"OneHot", 9, Direct},
    {"Pad", 1, PadFromAttributes},
    {"Pad", 11, Direct},
    {"Range", 11, Direct},
    {"Reshape", 1, ReshapeFromAttribute},
    {"Reshape", 5, ReshapeFromInput, "Reshape() -checked_axes"},
    {"ReverseSequence", 10, Direct},
    {"Scatter", 9, ScatterAsElements, "ScatterElements() -reduction",
     "The older name of ScatterElements."},
    {"ScatterElements", 11, Direct},
    {"ScatterND", 11, Direct},
    {"Shape", 1, Direct},
    {"Size", 1, Direct},
    {"Slice", 1, SliceFromAttributes},
    {"Slice", 10, Direct},
    {"SpaceToDepth", 1, Direct},
    {"Split", 1, SplitFromAttribute},
    {"Split", 13, Direct},
    {"Squeeze", 1, SqueezeFromAttribute},
    {"Squeeze", 13, Direct},
    {"TensorScatter", 24, Direct},
    {"Tile", 1, TileOneAxis},
    {"Tile", 6, Direct},
    {"Transpose", 1, Direct},
    {"Trilu", 14, Direct},
    {"Unique", 11, Direct},
    {"Unsqueeze", 1, UnsqueezeFromAttribute},
    {"Unsqueeze", 13, Direct},
});

}  // namespace
}  // namespace openatc
