#include "opp/shape/computed_target.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

#include "graph/shapes/dim_hints.h"
#include "graph/shapes/dim_names.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// What has to hold for an entry to be the size of its axis.
struct Condition {
  int64_t minimum;
  Dim unless_zero = Dim::Unknown();  // an entry of 0 is a size too where this is 0
};

bool KeepsCount(const Shape& from, ArrayRef<Dim> target, bool zero_copies) {
  Shape to(target);
  for (int i = 0; i < to.rank(); ++i) {
    if (zero_copies && target[i] == 0) to.Set(i, from[i]);
  }
  return to.NumElements() == from.NumElements();
}

// Nothing where the entry is a size whenever the Reshape has a result.
std::optional<Condition> ConditionOn(int axis, const Shape& from, ArrayRef<Dim> target,
                                     bool zero_copies) {
  const Dim entry = target[axis];
  if (entry.is_constant() || entry.is_unknown() || entry == from[axis]) return std::nullopt;
  const bool has_open_size = llvm::is_contained(target, Dim(-1));
  if (zero_copies && !ProvablyAtLeast(entry, 1)) {
    // The size of the -1 comes from dividing by this entry.
    if (has_open_size) return Condition{.minimum = 1};
    if (!IsZeroWhenever(from[axis], entry)) return Condition{1, from[axis]};
  }
  if (has_open_size || ProvablyAtLeast(entry, 0) || KeepsCount(from, target, zero_copies)) {
    return std::nullopt;
  }
  return Condition{.minimum = 0};
}

// Otherwise a 0 is no corner case, and may well be meant to copy.
bool FollowsFromInput(Dim entry, const Shape& from) {
  DimHints zeros;
  for (const std::string& name : NamesIn(entry)) zeros.sizes[name] = 0;
  return llvm::any_of(from, [&](Dim size) {
    return !size.is_constant() && !size.is_unknown() && zeros.Apply(size) != size;
  });
}

// Where a run finds the sizes that names stand for. Reading the graph's inputs, rather than the
// target, leaves the nodes in between free to fuse.
struct NameSources {
  bool Add(Dim dim, const Graph& graph) {
    return llvm::all_of(NamesIn(dim), [&](const std::string& name) {
      return llvm::is_contained(names, name) || AddName(name, graph);
    });
  }

  bool AddName(const std::string& name, const Graph& graph) {
    const Dim named = Dim::Named(name);
    for (Value* input : graph.inputs()) {
      const Dim* found = llvm::find(input->shape(), named);
      if (!input->type.is_tensor() || found == input->shape().end()) continue;
      names.push_back(name);
      values.push_back(input);
      axes.push_back(found - input->shape().begin());
      return true;
    }
    return false;
  }

  std::vector<std::string> names;
  std::vector<Value*> values;
  Dims axes;
};

bool AddCheck(Builder& b, Dim entry, Condition condition) {
  NameSources sources;
  if (!sources.Add(entry, b.graph())) return false;
  if (!sources.Add(condition.unless_zero, b.graph())) condition.unless_zero = Dim::Unknown();
  b.MultiOp("RequireSize", sources.values, 0,
            {{"names", sources.names},
             {"axes", sources.axes},
             {"size", entry.ToString()},
             {"minimum", condition.minimum},
             {"unless_zero", condition.unless_zero.ToString()}});
  return true;
}

Result<Dim> ValueOf(std::string_view formula, const DimHints& sizes) {
  ASSIGN_OR_RETURN(const Dim dim, Dim::Parse(formula));
  return sizes.Apply(dim);
}

// The rule is the whole check, so it runs once for each set of input shapes.
Status InferRequireSize(InferContext& c) {
  const ArrayRef<std::string> names = c.attrs().Get("names").Strings();
  const DimsRef axes = c.attrs().Ints("axes");
  if (names.size() != c.num_inputs() || axes.size() != names.size()) {
    return Invalid("it needs a name and an axis for each input");
  }
  DimHints sizes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Dim size = c.shape(i)[axes[i]];
    if (!size.is_constant()) return OkStatus();
    sizes.sizes[names[i]] = size.value();
  }
  const std::string& formula = c.attrs().String("size");
  ASSIGN_OR_RETURN(const Dim size, ValueOf(formula, sizes));
  ASSIGN_OR_RETURN(const Dim excuse, ValueOf(c.attrs().String("unless_zero"), sizes));
  if (!size.is_constant() || size.value() >= c.attrs().Int("minimum")) return OkStatus();
  if (size == 0 && excuse == 0) return OkStatus();
  return Invalid(
             "the target's entry {} is {} for these inputs, which Reshape does not read as a size",
             formula, size)
      .Fix(
          "give larger inputs, fix these sizes with --input_shape, or export the Reshape with "
          "allowzero=1 if an empty axis is meant");
}

REG_OP(RequireSize)
    .Doc("Fails the run if a size that follows from the inputs' shapes is too small.")
    .DYNAMIC_INPUT(measured, "")
    .REQUIRED_ATTR(names, ListString)
    .REQUIRED_ATTR(axes, ListInt)
    .REQUIRED_ATTR(size, String)
    .REQUIRED_ATTR(minimum, Int)
    .REQUIRED_ATTR(unless_zero, String)
    .Infer(InferRequireSize)
    .Kernel([](RunContext& /*context*/) { return OkStatus(); });

}  // namespace

DimList TrustedTarget(const Shape& from, ArrayRef<Dim> target, const Attributes& attrs) {
  const DimsRef checked = attrs.Has("checked_axes") ? attrs.Ints("checked_axes") : DimsRef();
  const bool zero_copies = !attrs.Bool("allowzero");
  DimList trusted(target.begin(), target.end());
  for (int i = 0; i < std::ssize(target); ++i) {
    if (!llvm::is_contained(checked, i) && ConditionOn(i, from, target, zero_copies)) {
      trusted[i] = Dim::Unknown();
    }
  }
  return trusted;
}

Value* AddReshape(Builder& b, Value* x, Value* target, Attributes attrs) {
  const Attribute* allowzero = attrs.Find("allowzero");
  const bool zero_copies =
      allowzero == nullptr || allowzero->kind() != AttrKind::kInt || allowzero->Int() == 0;
  const std::vector<Dim> entries = target->type.elements.value_or(std::vector<Dim>());
  Dims checked;
  for (int i = 0; i < std::ssize(entries); ++i) {
    const std::optional<Condition> condition = ConditionOn(i, x->shape(), entries, zero_copies);
    if (condition && FollowsFromInput(entries[i], x->shape()) &&
        AddCheck(b, entries[i], *condition)) {
      checked.push_back(i);
    }
  }
  attrs.Erase("checked_axes");
  if (!checked.empty()) attrs.Set("checked_axes", checked);
  return b.Op("Reshape", {x, target}, std::move(attrs));
}

}  // namespace openatc
