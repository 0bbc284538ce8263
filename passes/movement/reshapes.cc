// Simplifies views. A 0 in a target copies a dim of the input, and a free dim may be 0, so each
// guard also has to hold for empty tensors.
#include <llvm/ADT/STLExtras.h>

#include "passes/movement/sources.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

std::optional<Shape> TargetOf(const Node& reshape) {
  const Value* target = reshape.input(1);
  if (target->constant() != nullptr) return Shape(target->constant()->ToInts());
  if (target->type.elements) return Shape(*target->type.elements);
  return std::nullopt;
}

// Reshape(x, Concat(Shape(x)[0], 12, ...)) -> Reshape(x, [0, 12, ...]). One other size may be
// computed: it becomes -1, if the rest cannot multiply to 0.
Match MakeTargetConstant(Node& reshape, Rewriter& rw) {
  if (reshape.input(1)->constant() != nullptr) return rw.Skip("the target is constant");
  const std::optional<Shape> target = TargetOf(reshape);
  if (!target) return rw.Skip("the target is not known");
  const Shape& from = reshape.input(0)->shape();
  Dims entries;
  bool has_computed = false;
  for (int i = 0; i < target->rank(); ++i) {
    const Dim size = (*target)[i];
    if (size == 0 && reshape.attrs.Bool("allowzero")) return rw.Skip("a 0 is meant literally");
    entries.push_back(size.is_constant() ? size.value() : size == from[i] ? 0 : -1);
    has_computed |= !size.is_constant() && size != from[i];
  }
  if (llvm::count(entries, -1) > 1) return rw.Skip("two sizes would be -1");
  for (int i = 0; i < target->rank() && has_computed; ++i) {
    if (entries[i] == 0 && !ProvablyAtLeast(from[i], 1)) {
      return rw.Skip("-1 would be undefined for an empty input");
    }
  }
  return rw.Replace(reshape, rw.Op("Reshape", {reshape.input(0), rw.Ints(entries)}));
}

// Reshape(view(x), target) -> Reshape(x, target).
Match SkipInnerView(Node& reshape, Rewriter& rw) {
  Value* source = ViewSource(reshape.input(0));
  if (source == nullptr) return rw.Skip("the input is not a view");
  const Shape& to = reshape.output()->shape();
  if (to.is_static() && reshape.input(0)->shape().is_static()) {
    const Attributes attrs{{"allowzero", to.NumElements() == 0}};
    return rw.Replace(reshape, rw.Op("Reshape", {source, rw.Ints(to.ToDims())}, attrs));
  }
  if (!reshape.attrs.Bool("allowzero")) {
    const std::optional<Shape> target = TargetOf(reshape);
    if (!target) return rw.Skip("the target is not known");
    for (int i = 0; i < target->rank(); ++i) {
      if (!ProvablyDiffer((*target)[i], 0) && reshape.input(0)->shape()[i] != source->shape()[i]) {
        return rw.Skip("a 0 would copy another size");
      }
    }
  }
  return rw.Replace(reshape, rw.Op("Reshape", {source, reshape.input(1)}, reshape.attrs));
}

// Squeeze(Unsqueeze(x)) -> x, and the like.
Match CancelViews(Node& view, Rewriter& rw) {
  Value* source = ViewSource(view.input(0));
  if (source == nullptr) return rw.Skip("the input is not a view");
  if (source->shape() != view.output()->shape()) return rw.Skip("the shape may change");
  return rw.Replace(view, source);
}

const PassRegistration kPass("simplify-reshapes", Patterns({
                                                      {"Reshape", MakeTargetConstant},
                                                      {"Reshape", SkipInnerView},
                                                      {"Flatten", CancelViews},
                                                      {"Squeeze", CancelViews},
                                                      {"Unsqueeze", CancelViews},
                                                  }));

}  // namespace
}  // namespace openatc
