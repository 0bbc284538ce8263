// Operators that leave the data as it is.
#include <llvm/ADT/STLExtras.h>

#include "graph/ir/limits.h"
#include "opp/shape/computed_target.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status SetView(InferContext& c, Shape shape) {
  RETURN_IF_ERROR(c.SetShape(0, std::move(shape)));
  if (auto elements = c.elements(0); elements && c.output(0).shape.is_static()) {
    c.SetElements(0, *elements);
  }
  return OkStatus();
}

Status InferIdentity(InferContext& c) {
  c.output(0) = c.type(0);
  return OkStatus();
}

Status RunIdentity(RunContext& c) { return c.SetOutput(0, c.input_datum(0)); }

REG_OP(Identity)
    .Doc("The input, unchanged.")
    .INPUT(input, "")
    .OUTPUT(output, "")
    .AcceptsUnranked()
    .SizesOutputs()
    .InferType(InferIdentity)
    .Infer(InferIdentity)
    .MovesData()
    .Kernel(RunIdentity);

// The size that -1 stands for. Dims that stay in place cancel out, so they may be unknown or zero.
Dim RemainingSize(const Shape& from, ArrayRef<Dim> target, int open_axis, bool zero_copies) {
  if (!from.has_rank()) return Dim::Unknown();
  Shape rest = from;
  Dim divisor = 1;
  for (int i = 0; i < static_cast<int>(target.size()); ++i) {
    if (i == open_axis) continue;
    if (zero_copies && (target[i] == 0 || target[i] == from[i])) {
      rest.Set(i, 1);
    } else {
      divisor = divisor * target[i];
    }
  }
  return FloorDiv(rest.NumElements(), divisor);
}

// A symbolic entry is a size.
Result<Shape> ResolveTarget(const Shape& from, ArrayRef<Dim> target, bool zero_copies) {
  Shape to(target);
  std::optional<int> open_axis;
  for (int i = 0; i < to.rank(); ++i) {
    if (!target[i].is_constant()) continue;
    const int64_t entry = target[i].value();
    if (entry < -1) return Invalid("{} is not a size", entry);
    if (entry == -1) {
      if (open_axis) return Invalid("only one size can be -1");
      open_axis = i;
    } else if (entry == 0 && zero_copies) {
      if (from.has_rank() && i >= from.rank()) return Invalid("there is no axis {} to copy", i);
      to.Set(i, from[i]);
    }
  }
  if (open_axis) {
    if (!zero_copies && llvm::is_contained(target, Dim(0))) {
      return Invalid("with allowzero, -1 beside 0 could be any size");
    }
    to.Set(*open_axis, RemainingSize(from, target, *open_axis, zero_copies));
  }
  // A count that overflows is unknown.
  const bool is_settled = from.is_static() && Shape(target).is_static();
  if (is_settled ? to.NumElements() != from.NumElements()
                 : from.is_static() && ProvablyDiffer(to.NumElements(), from.NumElements())) {
    return Invalid("the numbers of elements differ");
  }
  return to;
}

Status InferReshape(InferContext& c) {
  const auto target = c.ints(1);
  if (!target) return OkStatus();
  RETURN_IF_ERROR(CheckRank(std::ssize(*target)));
  Result<Shape> to = ResolveTarget(c.shape(0), TrustedTarget(c.shape(0), *target, c.attrs()),
                                   !c.attrs().Bool("allowzero"));
  if (!to.ok()) {
    return Invalid("cannot reshape {} to {}: {}", c.shape(0), Shape(*target), to.status().cause())
        .Fix("give the inputs the sizes that the model was exported for");
  }
  return SetView(c, *std::move(to));
}

REG_OP(Reshape)
    .Doc("The same elements under another shape, in which -1 is what remains.")
    .INPUT(data, "T")
    .INPUT(shape, "i64")
    .OUTPUT(reshaped, "T")
    .ATTR(allowzero, Int, 0)
    .OPTIONAL_ATTR(checked_axes, ListInt)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .MovesData()
    .View()
    .Infer(InferReshape);

Status InferFlatten(InferContext& c) {
  const Shape& x = c.shape(0);
  if (!x.has_rank()) return c.SetShape(0, Shape::OfRank(2));
  int axis = x.rank();
  if (c.attrs().Int("axis") != axis) {
    ASSIGN_OR_RETURN(axis, AxisOf(c));
  }
  return SetView(c, {x.Slice(0, axis).NumElements(), x.DropFront(axis).NumElements()});
}

REG_OP(Flatten)
    .Doc("A matrix whose rows are the axes before `axis`, and whose columns are the rest.")
    .INPUT(input, "T")
    .OUTPUT(output, "T")
    .ATTR(axis, Int, 1)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .MovesData()
    .View()
    .Infer(InferFlatten);

// For axes that are known only at run time: each changes the rank by `change`.
Status SetRankOnly(InferContext& c, int change) {
  const auto axes = c.ints(1);
  if (!axes) return OkStatus();
  const int rank = c.shape(0).rank() + (change * static_cast<int>(axes->size()));
  if (rank < 0) return Invalid("cannot remove {} axes from {}", axes->size(), c.shape(0));
  return c.SetShape(0, Shape::OfRank(rank));
}

Status SqueezeAll(InferContext& c) {
  Shape y;
  for (const Dim dim : c.shape(0)) {
    if (dim == 1) continue;
    // A free dim may turn out to be 1, which leaves the rank open.
    if (!ProvablyDiffer(dim, 1)) return OkStatus();
    y.push_back(dim);
  }
  return SetView(c, y);
}

Status InferSqueeze(InferContext& c) {
  if (!c.has_input(1)) return SqueezeAll(c);
  const auto listed = c.constant_ints(1);
  if (!listed) return SetRankOnly(c, -1);
  const Shape& x = c.shape(0);
  ASSIGN_OR_RETURN(const Dims axes, NormalizeAxes(*listed, x.rank()));
  Shape y;
  for (int i = 0; i < x.rank(); ++i) {
    if (!llvm::is_contained(axes, i)) {
      y.push_back(x[i]);
    } else if (ProvablyDiffer(x[i], 1)) {
      return Invalid("cannot remove axis {} of {}: its size is not 1", i, x);
    }
  }
  return SetView(c, y);
}

REG_OP(Squeeze)
    .Doc("Removes axes of size 1.")
    .INPUT(data, "T")
    .OPTIONAL_INPUT(axes, "i64")
    .OUTPUT(squeezed, "T")
    .DATATYPE(T, kAllTypes)
    .MovesData()
    .View()
    .Infer(InferSqueeze);

Status InferUnsqueeze(InferContext& c) {
  const auto listed = c.constant_ints(1);
  if (!listed) return SetRankOnly(c, 1);
  const Shape& x = c.shape(0);
  const int rank = x.rank() + static_cast<int>(listed->size());
  ASSIGN_OR_RETURN(const Dims axes, NormalizeAxes(*listed, rank));
  Shape y;
  int next = 0;
  for (int i = 0; i < rank; ++i) y.push_back(llvm::is_contained(axes, i) ? Dim(1) : x[next++]);
  return SetView(c, y);
}

REG_OP(Unsqueeze)
    .Doc("Inserts axes of size 1.")
    .INPUT(data, "T")
    .INPUT(axes, "i64")
    .OUTPUT(expanded, "T")
    .DATATYPE(T, kAllTypes)
    .MovesData()
    .View()
    .Infer(InferUnsqueeze);

}  // namespace
}  // namespace openatc
