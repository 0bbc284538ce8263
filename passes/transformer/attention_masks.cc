// Shrinks the masks that exporters compute for attention, which have a row for each query.
//
// Most are elementwise formulas in things that are the same for every query, such as padding, and
// in one or two triangles, such as key <= query. The triangles cut each row into three zones. So
// the same formula is computed on three rows, one for each zone (opp/fused_attention/mask_zones.h).
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include <array>

#include "opp/fused_attention/fused_attention.h"
#include "opp/fused_attention/mask_zones.h"
#include "passes/movement/sources.h"
#include "passes/rewriter.h"
#include "passes/transformer/attention_diagonals.h"

namespace openatc {
namespace {

constexpr size_t kMaxMaskValues = 128;

bool HasOneRow(const Value* value) {
  return value->shape().has_rank() && (value->shape().rank() < 2 || value->shape()[-2] == 1);
}

// Of the axes ahead of the last two, those of size 1 and the sizes of the others.
std::pair<Dims, Shape> LeadingAxes(const Shape& shape) {
  std::pair<Dims, Shape> axes;
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    shape[axis] == 1 ? axes.first.push_back(axis) : axes.second.push_back(shape[axis]);
  }
  return axes;
}

// Whether a view only adds or drops axes of size 1, ahead of the last two.
bool KeepsAxes(const Node& view) {
  const Shape& from = view.input(0)->shape();
  const Shape& to = view.output()->shape();
  return from[-1] == to[-1] && from[-2] == to[-2] &&
         LeadingAxes(from).second == LeadingAxes(to).second;
}

bool OnlyBroadcasts(const Node& node) {
  if (!node.Is("Tile")) return node.Is("Expand");
  const Shape& from = node.input(0)->shape();
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != node.output()->shape()[axis]) return false;
  }
  return from.has_rank();
}

bool HasElements(const Value* value, ArrayRef<Dim> elements) {
  if (value == nullptr) return false;
  if (const Tensor* tensor = value->constant()) return Shape(tensor->ToInts()) == Shape(elements);
  return value->type.elements && Shape(*value->type.elements) == Shape(elements);
}

// mask[..., :keys]
bool CutsToKeys(const Node& node, Dim keys) {
  const Dim last_axis = node.output()->shape().rank() - 1;
  return node.Is("Slice") && HasElements(node.input(1), Dim(0)) &&
         HasElements(node.input(2), keys) &&
         (HasElements(node.input(3), Dim(-1)) || HasElements(node.input(3), last_axis)) &&
         (node.input(4) == nullptr || HasElements(node.input(4), Dim(1)));
}

struct Window {
  int64_t before = kNoWindow;
  int64_t after = kNoWindow;
  std::optional<int64_t> start;
};

// First Admit each mask, which only reads. Then FindWindow, and Shrink them.
class MaskShrinker {
 public:
  MaskShrinker(Dim queries, Dim keys, Rewriter& rw) : queries_(queries), keys_(keys), rw_(rw) {}

  bool Admit(const Value* value) {
    if (value == nullptr || HasOneRow(value) || shrunk_.count(value) != 0) return true;
    if (shrunk_.size() == kMaxMaskValues || !value->shape().has_rank()) return false;
    shrunk_[value] = nullptr;
    if (UniformNumber(value)) return true;
    if (const Tensor* tensor = value->constant()) {
      if (value->shape()[-2] != queries_ || value->shape()[-1] != keys_) return false;
      const std::optional<Dims> edges = EdgesOf(*tensor, 2);
      return edges && llvm::all_of(*edges, [&](int64_t edge) { return AddEdge(edge); });
    }
    const Node* node = value->producer();
    if (node == nullptr || node->num_outputs() != 1 || !node->def->is_pure) return false;
    if (const std::optional<Triangle> triangle = FittingTriangle(*node)) {
      return AddEdge(triangle->last) && (!node->Is("Trilu") || Admit(node->input(0)));
    }
    if (node->def->is_view) return KeepsAxes(*node) && Admit(node->input(0));
    if (OnlyBroadcasts(*node) || CutsToKeys(*node, keys_)) return Admit(node->input(0));
    return node->set() == OpSet::kBuiltin && node->def->is_elementwise &&
           llvm::all_of(node->inputs(), [&](const Value* input) { return Admit(input); });
  }

  bool has_zones() const { return !edges_.empty(); }

  // The window whose ends are the edges. A single edge is its end.
  std::optional<Window> FindWindow() {
    if (edges_.size() == 2 && ProvablyAtLeast(edges_[1], edges_[0]))
      std::swap(edges_[0], edges_[1]);
    const auto is_size = [](Dim size) {
      return size.is_constant() && size.value() >= 0 && size.value() <= INT32_MAX;
    };
    const Dim usual_start = keys_ - queries_;
    for (const Dim start : {usual_start, edges_[0]}) {
      const Dim after = edges_[0] - start;
      const Dim before = start - edges_.back() - 1;
      if (!is_size(after) || (edges_.size() == 2 && !is_size(before))) continue;
      Window window{edges_.size() == 2 ? before.value() : kNoWindow, after.value(), std::nullopt};
      if (start == usual_start) return window;
      if (!is_size(Max(start, Dim(0) - start))) continue;
      window.start = start.value();
      return window;
    }
    return std::nullopt;
  }

  Value* Shrink(Value* value) {
    if (value == nullptr || HasOneRow(value)) return value;
    if (shrunk_[value] == nullptr) {
      Value* result = Rebuild(value);
      shrunk_[value] = result;
    }
    return shrunk_[value];
  }

 private:
  bool AddEdge(Dim edge) {
    if (!llvm::is_contained(edges_, edge)) edges_.push_back(edge);
    return edges_.size() <= 2;
  }

  std::optional<Triangle> FittingTriangle(const Node& node) const {
    std::optional<Triangle> triangle = TriangleOf(node);
    if (!triangle || triangle->rows != queries_) return std::nullopt;
    if (triangle->columns == keys_) return triangle;
    // A square one broadcasts to the keys only without a past, or for a single query. In both cases
    // its main diagonal stands for the one that ends at the last key.
    if (triangle->columns != queries_ || triangle->last != 0 || !ProvablyAtLeast(keys_, queries_)) {
      return std::nullopt;
    }
    triangle->last = keys_ - queries_;
    return triangle;
  }

  Value* ByZone(const Triangle& triangle) {
    const bool is_window_end = triangle.last == edges_[0];
    const bool up_to = triangle.holds_up_to_last;
    const std::array<bool, kMaskZones> holds = {up_to, is_window_end == up_to, !up_to};
    return rw_.Constant(Tensor::Of<bool>({kMaskZones, 1}, holds));
  }

  // A constant has edges only where the sizes are constant, and then all edges are.
  Value* ByZone(const Tensor& matrices) {
    const auto edge = [&](Dim at) { return at.is_constant() ? at.value() : 0; };
    const Dims diagonals =
        has_zones() ? Dims{edge(edges_.back()), edge(edges_[0]), edge(edges_[0]) + 1} : Dims{0};
    Result<Tensor> picked = PickDiagonals(matrices, diagonals);
    return picked.ok() ? rw_.Constant(*std::move(picked)) : rw_.Fail(picked.status());
  }

  // With its own rank, which the shrunk form may have lost with a broadcast.
  Value* ShrinkKeepingRank(Value* value) {
    Value* shrunk = Shrink(value);
    while (rw_.status().ok() && shrunk->shape().rank() < value->shape().rank()) {
      shrunk = rw_.Op("Unsqueeze", {shrunk, rw_.Ints({0})});
    }
    return shrunk;
  }

  Value* Rebuild(Value* value) {
    if (const std::optional<double> number = UniformNumber(value)) {
      return rw_.Scalar(value->dtype(), *number);
    }
    if (value->constant() != nullptr) return ByZone(*value->constant());
    const Node& node = *value->producer();
    if (const std::optional<Triangle> triangle = FittingTriangle(node)) {
      if (!node.Is("Trilu")) return ByZone(*triangle);
      return rw_.Op("Where",
                    {ByZone(*triangle), Shrink(node.input(0)), rw_.Scalar(value->dtype(), 0)});
    }
    if (OnlyBroadcasts(node)) return Shrink(node.input(0));
    std::vector<Value*> inputs = node.inputs().vec();
    if (node.def->is_view) {
      Value* x = ShrinkKeepingRank(inputs[0]);
      const Dims dropped = LeadingAxes(inputs[0]->shape()).first;
      const Dims added = LeadingAxes(value->shape()).first;
      if (!dropped.empty()) x = rw_.Op("Squeeze", {x, rw_.Ints(dropped)});
      return added.empty() ? x : rw_.Op("Unsqueeze", {x, rw_.Ints(added)});
    }
    if (node.Is("Slice")) {
      inputs[0] = ShrinkKeepingRank(inputs[0]);
    } else {
      for (Value*& input : inputs) input = Shrink(input);
    }
    return rw_.Op(node.op(), inputs, node.attrs);
  }

  Dim queries_;
  Dim keys_;
  Rewriter& rw_;
  SmallVector<Dim, 3> edges_;  // after FindWindow, the later one first
  llvm::DenseMap<const Value*, Value*> shrunk_;
};

Dim ExtentOf(const Node& attention, int input, AttentionAxis axis) {
  const DimsRef heads = attention.attrs.Ints(kHeadsAttr[input]);
  if (axis == kHeadAxis && !heads.empty()) return heads[1];
  return attention.input(input)->shape()[attention.attrs.Ints(kAxesAttr[input])[axis]];
}

Match ShrinkMasks(Node& attention, Rewriter& rw) {
  const auto is_small = [&](int input) {
    return attention.input(input) == nullptr || HasOneRow(attention.input(input));
  };
  if (attention.attrs.Bool("masks_by_zone") || (is_small(kMask) && is_small(kKeep))) {
    return rw.Skip("no mask has a row for each query");
  }
  if (attention.input(kCyclicMask) != nullptr) return rw.Skip("it has a mask for each window");
  for (const AttentionAxis axis : {kBatchAxis, kHeadAxis, kPositionAxis}) {
    if (attention.output()->shape()[attention.attrs.Ints("y_axes")[axis]] !=
        ExtentOf(attention, kQuery, axis)) {
      return rw.Skip("a mask may decide the result's shape");
    }
  }
  MaskShrinker shrinker(ExtentOf(attention, kQuery, kPositionAxis),
                        ExtentOf(attention, kKey, kPositionAxis), rw);
  if (!shrinker.Admit(attention.input(kMask)) || !shrinker.Admit(attention.input(kKeep))) {
    return rw.Skip("the masks are not made of up to two triangles and of what all queries share");
  }
  std::vector<Value*> inputs = attention.inputs().vec();
  inputs.resize(kSinks + 1);
  Attributes attrs = attention.attrs;
  if (shrinker.has_zones()) {
    if (inputs[kLengths] != nullptr || attrs.Int("window_before") != kNoWindow ||
        attrs.Int("window_after") != kNoWindow) {
      return rw.Skip("it has lengths or a window of its own");
    }
    const std::optional<Window> window = shrinker.FindWindow();
    if (!window) return rw.Skip("the triangles do not bound a window of a fixed size");
    attrs.Set("masks_by_zone", true);
    attrs.Set("window_before", window->before);
    attrs.Set("window_after", window->after);
    inputs[kStarts] = window->start ? rw.Int(*window->start) : nullptr;
  }
  for (const int input : {kMask, kKeep}) inputs[input] = shrinker.Shrink(inputs[input]);
  return rw.Replace(attention, rw.Op("FusedAttention", inputs, std::move(attrs)));
}

const PassRegistration kPass("shrink-masks", Patterns({{"FusedAttention", ShrinkMasks}}));

}  // namespace
}  // namespace openatc
