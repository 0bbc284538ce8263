#include "passes/movement/rearrange.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>

#include "passes/movement/sources.h"

namespace openatc {
namespace {

// A copy of a higher rank allocates.
constexpr size_t kMaxParts = 8;

// Goes through the elements of a shape by parts, and passes over axes of size 1.
class AxisWalk {
 public:
  explicit AxisWalk(const Shape& shape) : shape_(shape) { NextAxis(); }

  bool is_done() const { return axis_ >= shape_.rank(); }
  int axis() const { return axis_; }
  Dim left() const { return left_; }

  void NextAxis() {
    for (++axis_; !is_done() && shape_[axis_] == 1;) ++axis_;
    left_ = shape_[axis_];
  }
  void Leave(Dim size) { size == 1 ? NextAxis() : void(left_ = size); }

  // The product of the next axes, if with what is left of this one they make `whole`.
  std::optional<Dim> RestOf(Dim whole) const {
    if (left_.is_constant() && whole.is_constant()) {
      if (whole.value() % left_.value() != 0) return std::nullopt;
      return whole.value() / left_.value();
    }
    Dim rest = 1;
    for (int next = axis_ + 1; next < shape_.rank(); ++next) {
      rest = rest * shape_[next];
      if (left_ * rest == whole) return rest;
    }
    return std::nullopt;
  }

 private:
  const Shape& shape_;
  int axis_ = -1;
  Dim left_;
};

// A Reshape's target. An entry is the product of some parts of the axes of `x`.
Value* TargetOf(Builder& b, Value* x, ArrayRef<Rearrangement::Part> parts, ArrayRef<Dims> groups) {
  const auto free_size = [&](int64_t axis) {
    int64_t others = 1;
    for (const Rearrangement::Part& part : parts) {
      if (part.axis == axis && part.size.is_constant()) others *= part.size.value();
    }
    Value* whole = b.Op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
    return others == 1 ? whole : b.Op("Div", {whole, b.Ints({others})});
  };
  std::vector<Value*> entries;
  for (const Dims& group : groups) {
    int64_t fixed = 1;
    Value* entry = nullptr;
    const auto multiply = [&](Value* by) { entry = entry ? b.Op("Mul", {entry, by}) : by; };
    for (const int64_t index : group) {
      const Rearrangement::Part& part = parts[index];
      part.size.is_constant() ? void(fixed *= part.size.value()) : multiply(free_size(part.axis));
    }
    if (fixed != 1 || entry == nullptr) multiply(b.Ints({fixed}));
    entries.push_back(entry);
  }
  return entries.empty() ? b.Ints({}) : b.Op("Concat", entries, {{"axis", 0}});
}

}  // namespace

std::optional<Rearrangement> Rearrangement::OfView(const Shape& from, const Shape& to,
                                                   bool is_squeeze) {
  if (!from.has_rank() || !to.has_rank() || llvm::is_contained(from, 0) ||
      llvm::is_contained(to, 0)) {
    return std::nullopt;
  }
  Rearrangement result;
  result.groups.resize(to.rank());
  AxisWalk in(from);
  AxisWalk out(to);
  int last_free_axis = -1;
  while (!in.is_done() && !out.is_done()) {
    Part part{in.axis(), in.left()};
    result.groups[out.axis()].push_back(std::ssize(result.parts));
    if (in.left() == out.left() ||
        (is_squeeze && in.left().is_unknown() && out.left().is_unknown())) {
      in.NextAxis();
      out.NextAxis();
    } else if (const std::optional<Dim> rest = in.RestOf(out.left())) {
      in.NextAxis();
      out.Leave(*rest);
    } else if (const std::optional<Dim> inner = out.RestOf(in.left())) {
      part.size = out.left();
      in.Leave(*inner);
      out.NextAxis();
    } else {
      return std::nullopt;
    }
    if (!part.size.is_constant() && std::exchange(last_free_axis, part.axis) == part.axis) {
      return std::nullopt;
    }
    result.parts.push_back(part);
  }
  if (!in.is_done() || !out.is_done() || result.parts.size() > kMaxParts) return std::nullopt;
  return result;
}

std::optional<Rearrangement> Rearrangement::OfBlocks(const Node& node) {
  const Shape& x = node.input(0)->shape();
  const Shape& y = node.output()->shape();
  if (!x[1].is_constant() || llvm::is_contained(x, 0)) return std::nullopt;
  const int64_t block = node.attrs.Int("blocksize");
  const bool is_dcr = node.attrs.String("mode") == "DCR";
  if (node.Is("SpaceToDepth")) {
    return Rearrangement{{{0, x[0]}, {1, x[1]}, {2, y[2]}, {2, block}, {3, y[3]}, {3, block}},
                         {{0}, is_dcr ? Dims{3, 5, 1} : Dims{1, 3, 5}, {2}, {4}}};
  }
  if (is_dcr) {
    return Rearrangement{{{0, x[0]}, {1, block}, {1, block}, {1, y[1]}, {2, x[2]}, {3, x[3]}},
                         {{0}, {3}, {4, 1}, {5, 2}}};
  }
  return Rearrangement{{{0, x[0]}, {1, y[1]}, {1, block}, {1, block}, {2, x[2]}, {3, x[3]}},
                       {{0}, {1}, {4, 2}, {5, 3}}};
}

Rearrangement Rearrangement::After(DimsRef perm) const {
  Rearrangement result = *this;
  for (Part& part : result.parts) part.axis = perm[part.axis];
  return result;
}

Rearrangement Rearrangement::Before(DimsRef perm) const {
  Rearrangement result{parts, {}};
  for (const int64_t axis : perm) result.groups.push_back(groups[axis]);
  return result;
}

Value* Rearrangement::Apply(Builder& b, Value* x) const {
  Dims stored(parts.size());
  std::iota(stored.begin(), stored.end(), 0);
  llvm::stable_sort(stored, [&](int64_t i, int64_t j) { return parts[i].axis < parts[j].axis; });
  SmallVector<Dims, 8> singly;
  for (const int64_t index : stored) singly.push_back({index});
  Dims perm;
  for (const Dims& group : groups) {
    for (const int64_t index : group) perm.push_back(llvm::find(stored, index) - stored.begin());
  }
  const auto reshape = [&](Value* value, ArrayRef<Dims> axes) {
    return b.Op("Reshape", {value, TargetOf(b, x, parts, axes)}, {{"allowzero", 1}});
  };
  if (llvm::is_sorted(perm)) return reshape(x, groups);
  return reshape(b.Op("Transpose", {reshape(x, singly)}, {{"perm", perm}}), groups);
}

std::optional<ViewedTranspose> ViewedTranspose::Of(const Value* value) {
  const Value* moved = value;
  bool is_squeeze = true;
  for (int i = 0; i < kMaxLookBack && ViewSource(moved) != nullptr; ++i) {
    const Node& view = *moved->producer();
    is_squeeze = is_squeeze && (view.Is("Squeeze") || view.Is("Unsqueeze"));
    moved = view.input(0);
  }
  const Node* transpose = moved != value ? moved->ProducerIf("Transpose") : nullptr;
  if (transpose == nullptr) return std::nullopt;
  const auto view = Rearrangement::OfView(moved->shape(), value->shape(), is_squeeze);
  if (!view) return std::nullopt;
  return ViewedTranspose{transpose->input(0), view->After(*PermutationOf(*transpose))};
}

}  // namespace openatc
