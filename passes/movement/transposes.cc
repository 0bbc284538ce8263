// Removes the copies that transposes make, where they cancel or move nothing.
#include <algorithm>

#include "passes/movement/rearrange.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

Match DropIdentityTranspose(Node& transpose, Rewriter& rw) {
  const auto perm = PermutationOf(transpose);
  if (!perm || !std::is_sorted(perm->begin(), perm->end())) return rw.Skip("axes move");
  return rw.Replace(transpose, transpose.input(0));
}

// The inner one may have other readers: the copies do not become more.
Match MergeTransposes(Node& outer, Rewriter& rw) {
  const Node* inner = outer.input(0)->ProducerIf("Transpose");
  if (inner == nullptr) return rw.Skip("the input is not a Transpose");
  const auto first = PermutationOf(*inner);
  auto perm = PermutationOf(outer);
  if (!first || !perm) return rw.Skip("the rank is not known");
  for (int64_t& axis : *perm) axis = (*first)[axis];
  return rw.Replace(outer, rw.Op("Transpose", {inner->input(0)}, {{"perm", *perm}}));
}

const PassRegistration kMerge("merge-transposes", Patterns({{"Transpose", MergeTransposes},
                                                            {"Transpose", DropIdentityTranspose}}));

// It comes late, since the patterns for attention look for these Transposes.
Match MergeAcrossViews(Node& outer, Rewriter& rw) {
  const std::optional<ViewedTranspose> inner = ViewedTranspose::Of(outer.input(0));
  if (!inner) return rw.Skip("the input is not a Transpose whose axes views split or join");
  return rw.Replace(outer,
                    inner->rearrangement.Before(*PermutationOf(outer)).Apply(rw, inner->source));
}

const PassRegistration kAcrossViews("merge-transposes-across-views",
                                    Patterns({{"Transpose", MergeAcrossViews}}));

// The axis of the input that `node` takes one position of and drops, if it does.
std::optional<int64_t> PickedAxis(const Node& node) {
  if (!node.Is("Gather") || node.input(1)->shape().rank() != 0 ||
      node.input(1)->constant() == nullptr || !node.input(0)->shape().has_rank()) {
    return std::nullopt;
  }
  const int64_t axis = node.attrs.Int("axis");
  return axis < 0 ? axis + node.input(0)->shape().rank() : axis;
}

// Where a Transpose is only taken apart, as stacked queries, keys and values are, each part is
// transposed by itself. "gather-rows" then makes one copy of the two.
Match PickFirst(Node& gather, Rewriter& rw) {
  const Node* transpose = gather.input(0)->ProducerIf("Transpose");
  const std::optional<int64_t> axis = PickedAxis(gather);
  if (transpose == nullptr || !axis) return rw.Skip("it picks no position of a Transpose");
  const Value* whole = transpose->output();
  if (whole->is_graph_output() || whole->uses().size() > kMaxLookBack ||
      !std::ranges::all_of(whole->uses(), [&](Use use) { return PickedAxis(*use.node) == axis; })) {
    return rw.Skip("the Transpose has other readers");
  }
  Dims perm = *PermutationOf(*transpose);
  const int64_t picked = perm[*axis];
  if (picked == std::ssize(perm) - 1) return rw.Skip("it would pick single elements");
  perm.erase(perm.begin() + *axis);
  for (int64_t& other : perm) other -= other > picked ? 1 : 0;
  Value* part = rw.Op("Gather", {transpose->input(0), gather.input(1)}, {{"axis", picked}});
  return rw.Replace(gather, rw.Op("Transpose", {part}, {{"perm", perm}}));
}

const PassRegistration kPickFirst("pick-before-transposing", Patterns({{"Gather", PickFirst}}));

// Where only axes of size 1 move, the elements keep their order.
Match TransposeToView(Node& transpose, Rewriter& rw) {
  const auto perm = PermutationOf(transpose);
  if (!perm) return rw.Skip("the rank is not known");
  Value* x = transpose.input(0);
  Dims others;
  Dims old_units;
  Dims new_units;
  for (int64_t i = 0; i < std::ssize(*perm); ++i) {
    const bool is_unit = x->shape()[(*perm)[i]] == 1;
    (is_unit ? old_units : others).push_back((*perm)[i]);
    if (is_unit) new_units.push_back(i);
  }
  if (!std::is_sorted(others.begin(), others.end())) return rw.Skip("elements change their order");
  Value* squeezed = rw.Op("Squeeze", {x, rw.Ints(old_units)});
  return rw.Replace(transpose, rw.Op("Unsqueeze", {squeezed, rw.Ints(new_units)}));
}

const PassRegistration kToView("transpose-to-view", Patterns({{"Transpose", TransposeToView}}));

}  // namespace
}  // namespace openatc
