// Lets FusedAttention read its operands where the projections leave them, and write its result
// where the next one reads it, so that nothing is copied around it.
#include <algorithm>

#include "opp/fused_attention/fused_attention.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/matching.h"

namespace openatc {
namespace {

// An operand as the attributes describe it.
struct Placement {
  Value* value;
  Dims axes;
  Dims heads;
};

using Relocation = std::optional<Placement> (*)(const Placement& now, bool is_query, Rewriter& rw);

Match Rebuild(Node& attention, ArrayRef<std::pair<int, Placement>> changes, Attributes attrs,
              Rewriter& rw) {
  std::vector<Value*> inputs = attention.inputs().vec();
  for (const auto& [input, placement] : changes) {
    inputs[input] = placement.value;
    attrs.Set(kAxesAttr[input], placement.axes);
    attrs.Set(kHeadsAttr[input], placement.heads);
  }
  return rw.Replace(attention, rw.Op(attention.op(), inputs, std::move(attrs)));
}

Placement PlacementOf(const Node& node, int input, const char* axes_attr, const char* heads_attr) {
  const DimsRef axes = node.attrs.Ints(axes_attr);
  const DimsRef heads = node.attrs.Ints(heads_attr);
  return {node.input(input), {axes.begin(), axes.end()}, {heads.begin(), heads.end()}};
}

Placement PlacementOf(const Node& attention, int input) {
  return PlacementOf(attention, input, kAxesAttr[input], kHeadsAttr[input]);
}

template <Relocation kRelocate>
Match RelocateOperand(Node& attention, Rewriter& rw) {
  for (const int input : {kQuery, kKey, kValue}) {
    if (const auto moved = kRelocate(PlacementOf(attention, input), input == kQuery, rw)) {
      return Rebuild(attention, {{input, *moved}}, attention.attrs, rw);
    }
  }
  return rw.Skip("no operand is a copy that it can read through");
}

// A cache takes its new rows as attention takes its queries.
template <Relocation kRelocate>
Match RelocateUpdate(Node& append, Rewriter& rw) {
  const auto moved = kRelocate(PlacementOf(append, 0, "update_axes", "update_heads"), true, rw);
  if (!moved) return rw.Skip("the update is no copy that it can read through");
  std::vector<Value*> inputs = append.inputs().vec();
  inputs[0] = moved->value;
  Attributes attrs = append.attrs;
  attrs.Set("update_axes", moved->axes);
  attrs.Set("update_heads", moved->heads);
  return rw.Replace(append,
                    rw.MultiOp(append.op(), inputs, append.num_outputs(), std::move(attrs)));
}

std::optional<Placement> ThroughTranspose(const Placement& now, bool is_query, Rewriter& /*rw*/) {
  const Node* transpose = now.value->ProducerIf("Transpose");
  if (transpose == nullptr) return std::nullopt;
  const Dims perm = *PermutationOf(*transpose);
  Placement moved{transpose->input(0), now.axes, now.heads};
  for (int64_t& axis : moved.axes) axis = perm[axis];
  if (is_query && moved.axes[kFeatureAxis] != 3) return std::nullopt;
  return moved;
}

// A value that is a run of positions along one axis of `whole`.
struct Part {
  Value* whole;
  int64_t axis;
  int64_t first;
};

std::optional<int64_t> IntegerIn(const Value* value, int64_t if_absent) {
  if (value == nullptr) return if_absent;
  const Tensor* tensor = value->constant();
  return tensor != nullptr && tensor->size() == 1 ? std::optional(tensor->IntAt(0)) : std::nullopt;
}

std::optional<Part> PartOf(const Value* value) {
  const Node* node = value->producer();
  if (node == nullptr || !(node->Is("Split") || node->Is("Slice") || node->Is("Gather")))
    return std::nullopt;
  const Shape& shape = node->input(0)->shape();
  std::optional<int64_t> axis =
      node->Is("Slice") ? IntegerIn(node->input(3), 0) : node->attrs.Int("axis");
  if (!axis || !shape[*axis].is_constant()) return std::nullopt;
  if (*axis < 0) *axis += shape.rank();
  if (node->Is("Split")) {
    Dim first = 0;
    for (int i = 0; i < value->output_index(); ++i) first = first + node->output(i)->shape()[*axis];
    if (!first.is_constant()) return std::nullopt;
    return Part{node->input(0), *axis, first.value()};
  }
  std::optional<int64_t> first = IntegerIn(node->input(1), 0);
  const int64_t size = shape[*axis].value();
  if (!first || *first < -size || *first >= size || IntegerIn(node->input(4), 1) != 1)
    return std::nullopt;
  return Part{node->input(0), *axis, *first < 0 ? *first + size : *first};
}

// Some heads of a larger tensor, as of packed queries, keys and values.
std::optional<Placement> ThroughHeads(const Placement& now, bool /*is_query*/, Rewriter& /*rw*/) {
  const std::optional<Part> part = PartOf(now.value);
  const Dim count = now.value->shape()[now.axes[kHeadAxis]];
  if (!part || part->axis != now.axes[kHeadAxis] || part->whole->shape().rank() != 4 ||
      !count.is_constant() || !now.heads.empty()) {
    return std::nullopt;
  }
  return Placement{part->whole, now.axes, {part->first, count.value()}};
}

// Reshape(some columns of x) to [.., .., heads, depth] -> some heads of Reshape(x).
std::optional<Placement> ThroughColumns(const Placement& now, bool /*is_query*/, Rewriter& rw) {
  const Node* reshape = now.value->ProducerIf("Reshape");
  if (reshape == nullptr || now.axes[kHeadAxis] != 2 || !now.heads.empty()) return std::nullopt;
  const Shape& from = reshape->input(0)->shape();
  const Shape& to = now.value->shape();
  const std::optional<Part> part = PartOf(reshape->input(0));
  if (!part || from.rank() != 3 || part->whole->shape().rank() != 3 || part->axis != 2 ||
      from.DropBack(1) != to.DropBack(2) || !to.DropFront(2).is_static() || to[3] == 0) {
    return std::nullopt;
  }
  const int64_t depth = to[3].value();
  const int64_t columns = part->whole->shape()[2].value();
  if (part->first % depth != 0 || columns % depth != 0) return std::nullopt;
  return Placement{rw.Op("Reshape", {part->whole, rw.Ints({0, 0, columns / depth, depth})}),
                   now.axes,
                   {part->first / depth, to[2].value()}};
}

// One position along the axis of 3 in [batch, position, 3, head, depth], perhaps after a Transpose
// -> some heads of [batch, position, 3 * head, depth].
std::optional<Placement> ThroughStack(const Placement& now, bool is_query, Rewriter& rw) {
  const Node* squeeze = now.value->ProducerIf("Squeeze");
  const Value* chosen = squeeze != nullptr ? squeeze->input(0) : now.value;
  const std::optional<Part> part = PartOf(chosen);
  if (!part || part->whole->shape().rank() != 5 || !now.heads.empty()) return std::nullopt;
  if (squeeze != nullptr) {
    const int64_t dropped = IntegerIn(squeeze->input(1), 5).value_or(5);
    if (dropped != part->axis && dropped != part->axis - 5) return std::nullopt;
  }
  const Node* transpose = part->whole->ProducerIf("Transpose");
  Value* stack = transpose != nullptr ? transpose->input(0) : part->whole;
  Dims perm = transpose != nullptr ? *PermutationOf(*transpose) : Dims{0, 1, 2, 3, 4};
  if (perm[part->axis] != 2 || !stack->shape().DropFront(2).is_static()) return std::nullopt;
  perm.erase(perm.begin() + part->axis);
  Dims axes;
  for (const int64_t axis : now.axes) axes.push_back(perm[axis] > 2 ? perm[axis] - 1 : perm[axis]);
  const Dims sizes = stack->shape().DropFront(2).ToDims();
  if (axes[kHeadAxis] != 2 || (is_query && axes[kFeatureAxis] != 3) || Product(sizes) == 0) {
    return std::nullopt;
  }
  return Placement{rw.Op("Reshape", {stack, rw.Ints({0, 0, sizes[0] * sizes[1], sizes[2]})}),
                   axes,
                   {part->first * sizes[1], sizes[1]}};
}

// The Expand or Tile, where the operand is [batch, head, 1, ..] repeated along the 1 and merged.
const Node* RepeatUnder(const Placement& placement) {
  const Node* reshape = placement.value->ProducerIf("Reshape");
  if (reshape == nullptr || placement.axes[kHeadAxis] != 1 || !placement.heads.empty())
    return nullptr;
  const Node* repeat = reshape->input(0)->producer();
  if (repeat == nullptr || !(repeat->Is("Expand") || repeat->Is("Tile"))) return nullptr;
  const Shape& once = repeat->input(0)->shape();
  const Dim group = repeat->output()->shape()[2];
  if (!group.is_constant() || group.value() < 1 || once.rank() != 5 || once[2] != 1) return nullptr;
  // A cache's length may be unknown. Then the factors show that it stays, as the other sizes do.
  const Tensor* factors = repeat->input(1)->constant();
  const bool only_repeats =
      repeat->output()->shape() == Shape{once[0], once[1], group, once[3], once[4]} ||
      (factors != nullptr && factors->ToInts() == Dims{1, 1, group.value(), 1, 1});
  const Shape& merged = placement.value->shape();
  const bool fits = only_repeats && merged.DropBack(2) == Shape{once[0], once[1] * group} &&
                    (merged[2] == once[3] || merged[3] == once[4]);
  return fits ? repeat : nullptr;
}

// The kernel widens half floats a block at a time, and only those that it needs.
Match ReadHalves(Node& attention, Rewriter& rw) {
  const Node* keys = attention.input(kKey)->ProducerIf("Cast");
  const Node* values = attention.input(kValue)->ProducerIf("Cast");
  if (keys == nullptr || values == nullptr || !kHalfTypes.Has(keys->input(0)->dtype()) ||
      keys->input(0)->dtype() != values->input(0)->dtype()) {
    return rw.Skip("keys and values are not widened from one type");
  }
  std::vector<Value*> inputs = attention.inputs().vec();
  inputs[kKey] = keys->input(0);
  inputs[kValue] = values->input(0);
  return rw.Replace(attention, rw.Op("HalfAttention", inputs, attention.attrs));
}

Match ShareKeyHeads(Node& attention, Rewriter& rw) {
  Placement k = PlacementOf(attention, kKey);
  Placement v = PlacementOf(attention, kValue);
  const Node* keys = RepeatUnder(k);
  const Node* values = RepeatUnder(v);
  if (keys == nullptr || values == nullptr ||
      keys->output()->shape()[2] != values->output()->shape()[2]) {
    return rw.Skip("keys and values are not repeated alike");
  }
  const auto once = [&](const Node* repeat) {
    Value* source = ViewSource(repeat->input(0));
    const Shape& shape = repeat->input(0)->shape();
    if (source != nullptr && source->shape() == shape.DropBack(3).Append(shape.DropFront(3)))
      return source;
    return rw.Op("Squeeze", {repeat->input(0), rw.Ints({2})});
  };
  k.value = once(keys);
  v.value = once(values);
  Attributes attrs = attention.attrs;
  attrs.Set("group", attrs.Int("group") * keys->output()->shape()[2].value());
  return Rebuild(attention, {{kKey, k}, {kValue, v}}, attrs, rw);
}

Match WriteTransposed(Node& transpose, Rewriter& rw) {
  // Exporters merge batch and heads around the products, and part them again.
  const Value* result = transpose.input(0);
  while (result->HasOneUse() && ViewSource(result) != nullptr) result = ViewSource(result);
  if (result->shape() != transpose.input(0)->shape()) result = transpose.input(0);
  const Node* attention = SoleProducer(result, "FusedAttention");
  if (attention == nullptr) attention = SoleProducer(result, "HalfAttention");
  if (attention == nullptr) return rw.Skip("the input is not attention that only it reads");
  const Dims perm = *PermutationOf(transpose);
  if (perm[3] != 3) return rw.Skip("the features would not be contiguous");
  Dims axes;
  for (const int64_t axis : attention->attrs.Ints("y_axes")) {
    axes.push_back(std::find(perm.begin(), perm.end(), axis) - perm.begin());
  }
  Attributes attrs = attention->attrs;
  attrs.Set("y_axes", axes);
  rw.SetPlace(attention->name, attention->origin, &transpose);
  return rw.Replace(transpose, rw.Op(attention->op(), attention->inputs(), attrs));
}

const PassRegistration kPass("attend-in-place",
                             Patterns({
                                 {"FusedAttention", RelocateOperand<ThroughTranspose>},
                                 {"FusedAttention", RelocateOperand<ThroughHeads>},
                                 {"FusedAttention", RelocateOperand<ThroughColumns>},
                                 {"FusedAttention", RelocateOperand<ThroughStack>},
                                 {"FusedAttention", ReadHalves},
                                 {"FusedAttention", ShareKeyHeads},
                                 {"HalfAttention", RelocateOperand<ThroughTranspose>},
                                 {"HalfAttention", RelocateOperand<ThroughHeads>},
                                 {"HalfAttention", RelocateOperand<ThroughColumns>},
                                 {"HalfAttention", RelocateOperand<ThroughStack>},
                                 {"HalfAttention", ShareKeyHeads},
                                 {"AppendToCache", RelocateUpdate<ThroughTranspose>},
                                 {"AppendToCache", RelocateUpdate<ThroughHeads>},
                                 {"SlideCache", RelocateUpdate<ThroughTranspose>},
                                 {"SlideCache", RelocateUpdate<ThroughHeads>},
                                 {"Transpose", WriteTransposed},
                             }));

}  // namespace
}  // namespace openatc
