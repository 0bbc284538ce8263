#include "tools/opptool/scaffold/dim_candidates.h"

#include <llvm/ADT/StringExtras.h>

#include <map>

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;
using Formulas = std::vector<Formula>;
using llvm::StringRef;

// The candidates multiply.
constexpr size_t kMostForRole = 4;

enum class Role : uint8_t { kOther, kPadding, kDilation, kStride, kWindow };

Role RoleOf(StringRef name) {
  const auto has = [&](StringRef words) {
    return llvm::any_of(llvm::split(words, ' '), [&](StringRef w) { return name.contains(w); });
  };
  if (has("mode out group")) return Role::kOther;
  if (has("pad")) return Role::kPadding;
  if (has("dilat")) return Role::kDilation;
  if (has("strid hop step shift")) return Role::kStride;
  return name == "k" || has("kernel win size len frame fft patch width") ? Role::kWindow
                                                                         : Role::kOther;
}

// As kernel_w is for a height.
bool IsForOtherAxis(StringRef name, bool is_last_axis) {
  const StringRef suffix = name.rsplit('_').second;
  return is_last_axis ? suffix == "h" || suffix == "y" || suffix == "height"
                      : suffix == "w" || suffix == "x";
}

bool IsUsable(const Attr& attr) {
  return attr.is_required && !attr.is_bool &&
         (attr.kind == AttrKind::kInt || attr.kind == AttrKind::kListInt);
}

int LengthOf(const OperatorSpec& op, int index) {
  return static_cast<int>(op.nodes[0].attrs.Find(op.attrs[index].model_name)->Ints().size());
}

// The attribute, or those of its items that may belong to this axis: a list covers the last axes,
// or those between batch and channels.
Formulas ValuesFor(const OperatorSpec& op, int index, int axis, int rank) {
  if (op.attrs[index].kind == AttrKind::kInt) return {{Kind::kAttribute, index}};
  const int length = LengthOf(op, index);
  if (length == 1) return {{Kind::kItem, index, 0}};
  Formulas items;
  if (axis >= rank - length) items.push_back({Kind::kItem, index, axis - rank + length});
  if (length == rank - 2 && axis > 0 && axis <= length) {
    items.push_back({Kind::kItem, index, axis - 1});
  }
  return items;
}

// For both ends together.
Formulas PaddingsFor(const OperatorSpec& op, int index, int axis, int rank) {
  Formulas totals;
  const int half = op.attrs[index].kind == AttrKind::kInt ? 0 : LengthOf(op, index) / 2;
  if (const int first = axis - rank + half; first >= 0 && (half == rank - 2 || half == rank)) {
    totals.push_back(Formula{Kind::kItem, index, first} +
                     Formula{Kind::kItem, index, first + half});
  }
  for (const Formula& value : ValuesFor(op, index, axis, rank)) {
    totals.insert(totals.end(), {Formula::Number(2) * value, value});
  }
  return totals;
}

}  // namespace

Formulas WindowCandidates(const OperatorSpec& op, const Formula& dim) {
  const int axis = static_cast<int>(dim.value);
  const int rank = op.inputs[dim.index].rank;
  std::map<Role, Formulas> roles;
  for (int i = 0; i < op.attrs.size(); ++i) {
    if (!IsUsable(op.attrs[i]) || IsForOtherAxis(op.attrs[i].name, axis == rank - 1)) continue;
    const Role role = RoleOf(op.attrs[i].name);
    if (roles[role].size() >= kMostForRole) continue;
    llvm::append_range(roles[role],
                       (role == Role::kPadding ? PaddingsFor : ValuesFor)(op, i, axis, rank));
  }
  // These come last, so that a padding of 0 is in the rule too.
  const Formula one = Formula::Number(1);
  roles[Role::kPadding].push_back(Formula::Number(0));
  roles[Role::kDilation].push_back(one);
  roles[Role::kStride].push_back(one);
  Formulas extents;
  for (const Formula& dilation : roles[Role::kDilation]) {
    for (const Formula& window : roles[Role::kWindow]) {
      extents.push_back(dilation == one ? window : dilation * (window - one) + one);
    }
  }
  Formulas candidates;
  for (const Formula& stride : roles[Role::kStride]) {
    for (const Formula& padding : roles[Role::kPadding]) {
      for (const Formula& extent : extents) {
        const Formula room = dim + padding - extent;
        candidates.insert(candidates.end(),
                          {room / stride + one, (room + stride - one) / stride + one,
                           (dim - one) * stride + extent - padding});
      }
      if (stride == one && padding != Formula::Number(0)) candidates.push_back(dim + padding);
    }
  }
  return candidates;
}

Formulas AttributeCandidates(const OperatorSpec& op, const Port& output, int axis) {
  Formulas candidates;
  for (int i = 0; i < op.attrs.size(); ++i) {
    if (!IsUsable(op.attrs[i])) continue;
    if (output.arity == Arity::kDynamic && op.attrs[i].kind == AttrKind::kListInt) {
      candidates.push_back({Kind::kOwnItem, i});
    }
    llvm::append_range(candidates, ValuesFor(op, i, axis, output.rank));
  }
  return candidates;
}

Formulas ArithmeticCandidates(const OperatorSpec& op, const Port& output, const Formula& dim,
                              bool may_shift) {
  Formulas values;
  if (output.arity == Arity::kDynamic) values.push_back({Kind::kCount});
  for (int i = 0; i < op.attrs.size(); ++i) {
    const Attr& attr = op.attrs[i];
    if (!IsUsable(attr) || attr.NamesAxes()) continue;
    llvm::append_range(values,
                       ValuesFor(op, i, static_cast<int>(dim.value), op.inputs[dim.index].rank));
  }
  const Formula one = Formula::Number(1);
  Formulas candidates;
  for (const Formula& a : values) {
    candidates.insert(candidates.end(),
                      {dim * a, dim / a, (dim + a - one) / a, dim * a * a, dim / (a * a)});
    if (!may_shift) continue;
    candidates.insert(candidates.end(),
                      {dim + a, dim - a, dim - a + one, dim + a - one, dim + Formula::Number(2) * a,
                       dim - Formula::Number(2) * a, dim / a + one});
  }
  return candidates;
}

}  // namespace openatc::scaffold
