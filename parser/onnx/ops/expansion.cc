#include "parser/onnx/ops/expansion.h"

namespace openatc {

Value* SizeAlong(Builder& b, Value* x, int64_t axis) {
  if (axis == -1) return b.Op("Shape", {x}, {{"start", axis}});
  return b.Op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

Value* CountTo(Builder& b, Value* size) {
  return b.Op("Range", {b.Int(0), b.Op("Squeeze", {size, b.Ints({0})}), b.Int(1)});
}

Value* Join(Builder& b, ArrayRef<Value*> parts, int64_t axis) {
  return b.Op("Concat", parts, {{"axis", axis}});
}

Value* Cut(Builder& b, Value* x, int64_t axis, Value* start, Value* end) {
  return b.Op("Slice", {x, start, end, b.Ints({axis})});
}

std::vector<Value*> CutLastAxis(Builder& b, Value* x, ArrayRef<Value*> sizes) {
  return b.MultiOp("Split", {x, Join(b, sizes, 0)}, static_cast<int>(sizes.size()), {{"axis", -1}});
}

Value* Unsqueezed(Builder& b, Value* x, DimsRef axes) {
  return b.Op("Unsqueeze", {x, b.Ints(axes)});
}

Value* AddIfAny(Builder& b, Value* x, Value* addend) {
  if (x == nullptr || addend == nullptr) return x != nullptr ? x : addend;
  return b.Op("Add", {x, addend});
}

Value* CastIfAny(Builder& b, Value* x, DType dtype) {
  return x != nullptr ? b.Cast(x, dtype) : nullptr;
}

Value* Widened(Builder& b, Value* x) {
  return x != nullptr && kHalfTypes.Has(x->dtype()) ? b.Cast(x, DType::kF32) : x;
}

void ExpectDims(Builder& b, const Value* x, const Shape& expected, std::string_view what) {
  if (x == nullptr || !ProvablyDiffer(x->shape(), expected)) return;
  b.Fail(Invalid("{} has shape {}, but must have {}", what, x->shape(), expected)
             .Fix("make the sizes of the node's inputs and its attributes agree"));
}

void RefuseOption(ImportContext& c, std::string_view option) {
  c.Fail(Unsupported("{} is not supported", option)
             .Fix(fmt::format("export the model without it, or import {} with a plugin",
                              c.key.ToString())));
}

void RefuseUnlessDefault(ImportContext& c, std::string_view attribute, int64_t value) {
  const int64_t given = c.TakeInt(attribute, value);
  if (given != value) RefuseOption(c, fmt::format("the attribute \"{}\" = {}", attribute, given));
}

void RefuseInput(ImportContext& c, int index, std::string_view name) {
  if (c.optional_input(index) != nullptr) RefuseOption(c, fmt::format("the input {}", name));
}

void RefuseTheRest(ImportContext& c, int num_inputs) {
  if (!c.attrs.empty())
    RefuseOption(c, fmt::format("the attribute \"{}\"", c.attrs.begin()->first));
  if (c.num_inputs() > num_inputs) RefuseOption(c, fmt::format("input {}", c.num_inputs() - 1));
}

}  // namespace openatc
