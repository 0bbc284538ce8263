// Removes the copies that transposes make, where they cancel or move nothing.
#include <algorithm>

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
