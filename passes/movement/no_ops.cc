// Removes operators whose result is their input.
#include <llvm/ADT/STLExtras.h>

#include "passes/rewriter.h"

namespace openatc {
namespace {

Match Forward(Node& node, Rewriter& rw) { return rw.Replace(node, node.input(0)); }

// For operators that keep the order of elements.
Match DropIfSameShape(Node& node, Rewriter& rw) {
  if (node.output()->shape() != node.input(0)->shape()) return rw.Skip("the shape may change");
  return Forward(node, rw);
}

// A target that only the run knows may turn out not to fit, which has to stay an error.
Match DropIdleExpand(Node& expand, Rewriter& rw) {
  const Value* target = expand.input(1);
  const auto& elements = target->type.elements;
  if (target->constant() == nullptr &&
      (!elements || llvm::any_of(*elements, [](Dim size) { return size.is_unknown(); }))) {
    return rw.Skip("the target is not known");
  }
  return DropIfSameShape(expand, rw);
}

bool IsConstantWhere(const Value* value, bool (*holds)(int64_t)) {
  return value->constant() != nullptr && llvm::all_of(value->constant()->ToInts(), holds);
}

// x[0:], whatever the sizes are.
bool HasOpenBounds(const Node& slice) {
  return IsConstantWhere(slice.input(1), [](int64_t start) { return start == 0; }) &&
         IsConstantWhere(slice.input(2), [](int64_t end) { return end == INT64_MAX; }) &&
         (slice.input(3) == nullptr || slice.input(3)->constant() != nullptr) &&
         (slice.input(4) == nullptr ||
          IsConstantWhere(slice.input(4), [](int64_t step) { return step == 1; }));
}

Match DropWholeSlice(Node& slice, Rewriter& rw) {
  if (slice.input(0)->shape().has_rank() && HasOpenBounds(slice)) return Forward(slice, rw);
  const Value* steps = slice.input(4);
  if (steps != nullptr && !IsConstantWhere(steps, [](int64_t step) { return step > 0; })) {
    return rw.Skip("it may reverse an axis");
  }
  return DropIfSameShape(slice, rw);
}

// Pads that cancel out keep the shape too, but shift the data.
Match DropZeroPad(Node& pad, Rewriter& rw) {
  if (!IsConstantWhere(pad.input(1), [](int64_t amount) { return amount == 0; })) {
    return rw.Skip("not all pads are 0");
  }
  return Forward(pad, rw);
}

Match DropSingleSplit(Node& split, Rewriter& rw) {
  if (split.num_outputs() != 1) return rw.Skip("there are several parts");
  return Forward(split, rw);
}

Match DropEmptyParts(Node& concat, Rewriter& rw) {
  std::vector<Value*> parts;
  for (Value* part : concat.inputs()) {
    if (part->shape()[concat.attrs.Int("axis")] != 0) parts.push_back(part);
  }
  if (parts.size() <= 1) return rw.Replace(concat, parts.empty() ? concat.input(0) : parts[0]);
  if (parts.size() == concat.inputs().size()) return rw.Skip("no part is empty");
  return rw.Replace(concat, rw.Op("Concat", parts, concat.attrs));
}

const PassRegistration kPass("drop-no-ops", Patterns({
                                                {"Identity", Forward},
                                                {"Reshape", DropIfSameShape},
                                                {"Flatten", DropIfSameShape},
                                                {"Squeeze", DropIfSameShape},
                                                {"Unsqueeze", DropIfSameShape},
                                                {"Expand", DropIdleExpand},
                                                {"Tile", DropIfSameShape},
                                                {"Slice", DropWholeSlice},
                                                {"Pad", DropZeroPad},
                                                {"Split", DropSingleSplit},
                                                {"Concat", DropEmptyParts},
                                            }));

}  // namespace
}  // namespace openatc
