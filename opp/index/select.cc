// Operators whose output size depends on the values of their input.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "opp/index/lookup.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The real and imaginary parts side by side.
Tensor ComplexParts(const Tensor& x) {
  return Tensor::View(x.dtype() == DType::kC64 ? DType::kF32 : DType::kF64, {x.size(), 2}, x.raw());
}

std::vector<int64_t> NonZeroPositions(const Tensor& x) {
  std::vector<int64_t> positions;
  const auto collect = [&](const auto& is_set) {
    for (int64_t i = 0; i < x.size(); ++i) {
      if (is_set(i)) positions.push_back(i);
    }
  };
  if (x.dtype() == DType::kBool) {
    collect([flags = x.data<bool>()](int64_t i) { return flags[i]; });
  } else if (x.dtype() == DType::kString) {
    collect([texts = x.data<std::string_view>()](int64_t i) { return !texts[i].empty(); });
  } else if (kComplexTypes.Has(x.dtype())) {
    collect([parts = ComplexParts(x)](int64_t i) {
      return parts.DoubleAt(2 * i) != 0 || parts.DoubleAt((2 * i) + 1) != 0;
    });
  } else {
    collect([&](int64_t i) { return x.DoubleAt(i) != 0; });
  }
  return positions;
}

Status InferNonZero(InferContext& c) {
  const Shape& x = c.shape(0);
  return c.SetShape(0, {x.has_rank() ? Dim(x.rank()) : Dim::Unknown(), Dim::Unknown()});
}

Status RunNonZero(RunContext& c) {
  const Tensor& x = c.input(0);
  std::vector<int64_t> positions = NonZeroPositions(x);
  const auto count = static_cast<int64_t>(positions.size());
  ASSIGN_OR_RETURN(Tensor * y, c.AllocateOutput(0, {x.rank(), count}));
  for (int axis = x.rank(); axis-- > 0;) {
    int64_t* coordinate = y->data<int64_t>() + (axis * count);
    const int64_t size = x.dim(axis);
    for (int64_t& position : positions) {
      *coordinate++ = position % size;
      position /= size;
    }
  }
  return OkStatus();
}

REG_OP(NonZero)
    .Doc("The coordinates of the elements that are not zero, a row for each axis.")
    .INPUT(X, "T")
    .OUTPUT(Y, "i64")
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .SizesOutputs()
    .Infer(InferNonZero)
    .Kernel(RunNonZero);

// Compress and Unique work along an axis of input 0, or without one on its flattened elements.
Status InferSelection(InferContext& c) {
  if (!c.attrs().Has("axis")) return c.SetShape(0, Shape::OfRank(1));
  if (!c.shape(0).has_rank()) return OkStatus();
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  return c.SetShape(0, ReplaceAxis(c.shape(0), axis, Shape::OfRank(1)));
}

struct Slices {
  static Result<Slices> Of(const RunContext& c) {
    const Tensor& x = c.input(0);
    if (!c.attrs().Has("axis")) return Slices{{x.size()}, 0};
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), x.rank()));
    return Slices{Dims(x.dims().begin(), x.dims().end()), axis};
  }

  int64_t count() const { return dims[axis]; }

  Status Output(RunContext& c, DimsRef chosen) const {
    Dims chosen_dims = dims;
    chosen_dims[axis] = static_cast<int64_t>(chosen.size());
    ASSIGN_OR_RETURN(Tensor * y, c.AllocateOutput(0, chosen_dims));
    GatherBlocks(c.input(0).raw(), BlockLayout::Around(y->dtype(), dims, axis), chosen, y->raw(),
                 c.pool());
    return OkStatus();
  }

  Dims dims;
  int axis;
};

Status InferCompress(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 1, 1, "the condition"));
  return InferSelection(c);
}

Status RunCompress(RunContext& c) {
  ASSIGN_OR_RETURN(const Slices slices, Slices::Of(c));
  const std::vector<int64_t> chosen = NonZeroPositions(c.input(1));
  if (!chosen.empty() && chosen.back() >= slices.count()) {
    return Invalid("the condition selects index {}, which is out of range [0, {}]", chosen.back(),
                   slices.count() - 1);
  }
  return slices.Output(c, chosen);
}

REG_OP(Compress)
    .Doc("Keeps the slices along an axis for which a condition holds.")
    .INPUT(input, "T")
    .INPUT(condition, "bool")
    .OUTPUT(output, "T")
    .OPTIONAL_ATTR(axis, Int)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .SizesOutputs()
    .Infer(InferCompress)
    .MovesData()
    .Kernel(RunCompress);

// Integers in the order of the elements, two for a complex one. As in NumPy, both zeros are one
// value, and so are all NaNs, which come last.
std::vector<int64_t> OrderKeys(const Tensor& x) {
  if (kComplexTypes.Has(x.dtype())) return OrderKeys(ComplexParts(x));
  std::vector<int64_t> keys(x.size());
  if (x.dtype() == DType::kString) {
    const auto texts = x.values<std::string_view>();
    std::vector<std::string_view> sorted = texts.vec();
    std::sort(sorted.begin(), sorted.end());
    std::transform(texts.begin(), texts.end(), keys.begin(), [&](std::string_view text) {
      return std::lower_bound(sorted.begin(), sorted.end(), text) - sorted.begin();
    });
    return keys;
  }
  for (int64_t i = 0; i < x.size(); ++i) {
    if (kIntegerTypes.Has(x.dtype())) {
      keys[i] = x.dtype() == DType::kU64 ? x.raw<int64_t>()[i] ^ INT64_MIN : x.IntAt(i);
      continue;
    }
    const double value = x.DoubleAt(i);
    const auto magnitude = std::bit_cast<int64_t>(std::fabs(value));
    keys[i] = std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude;
  }
  return keys;
}

// For each slice, the first one that equals it; and those first ones, in ascending order of value.
struct Groups {
  std::vector<int64_t> leader_of;
  std::vector<int64_t> leaders;
};

Groups GroupSlices(const Tensor& x, const Slices& slices) {
  const std::vector<int64_t> keys = OrderKeys(x);
  const int64_t count = slices.count();
  const int64_t outer = Product(DimsRef(slices.dims).take_front(slices.axis));
  const int64_t inner = keys.empty() ? 0 : static_cast<int64_t>(keys.size()) / (outer * count);
  const auto is_less = [&](int64_t a, int64_t b) {
    for (size_t row = 0; row < keys.size(); row += count * inner) {
      const int64_t* left = &keys[row + (a * inner)];
      const auto [l, r] = std::mismatch(left, left + inner, &keys[row + (b * inner)]);
      if (l != left + inner) return *l < *r;
    }
    return false;
  };
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), is_less);
  Groups groups{.leader_of = std::vector<int64_t>(count)};
  for (const int64_t slice : order) {
    if (groups.leaders.empty() || is_less(groups.leaders.back(), slice)) {
      groups.leaders.push_back(slice);
    }
    groups.leader_of[slice] = groups.leaders.back();
  }
  return groups;
}

Status InferUnique(InferContext& c) {
  RETURN_IF_ERROR(InferSelection(c));
  const Shape& x = c.shape(0);
  RETURN_IF_ERROR(c.SetShape(1, Shape::OfRank(1)));
  RETURN_IF_ERROR(
      c.SetShape(2, {c.attrs().Has("axis") ? x[c.attrs().Int("axis")] : x.NumElements()}));
  return c.SetShape(3, Shape::OfRank(1));
}

Status OutputList(RunContext& c, int output, DimsRef values) {
  if (!c.has_output(output)) return OkStatus();
  ASSIGN_OR_RETURN(Tensor * y, c.AllocateOutput(output, {static_cast<int64_t>(values.size())}));
  std::copy(values.begin(), values.end(), y->data<int64_t>());
  return OkStatus();
}

Status RunUnique(RunContext& c) {
  ASSIGN_OR_RETURN(const Slices slices, Slices::Of(c));
  auto [leader_of, leaders] = GroupSlices(c.input(0), slices);
  if (!c.attrs().Bool("sorted")) std::sort(leaders.begin(), leaders.end());
  std::vector<int64_t> inverse(slices.count());
  for (size_t i = 0; i < leaders.size(); ++i) inverse[leaders[i]] = static_cast<int64_t>(i);
  std::vector<int64_t> counts(leaders.size());
  for (size_t i = 0; i < inverse.size(); ++i) {
    inverse[i] = inverse[leader_of[i]];
    ++counts[inverse[i]];
  }
  RETURN_IF_ERROR(slices.Output(c, leaders));
  RETURN_IF_ERROR(OutputList(c, 1, leaders));
  RETURN_IF_ERROR(OutputList(c, 2, inverse));
  return OutputList(c, 3, counts);
}

REG_OP(Unique)
    .Doc("The distinct elements or slices, with their indices and counts.")
    .INPUT(X, "T")
    .OUTPUT(Y, "T")
    .OPTIONAL_OUTPUT(indices, "i64")
    .OPTIONAL_OUTPUT(inverse_indices, "i64")
    .OPTIONAL_OUTPUT(counts, "i64")
    .OPTIONAL_ATTR(axis, Int)
    .ATTR(sorted, Int, 1)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .SizesOutputs()
    .Infer(InferUnique)
    .Kernel(RunUnique);

}  // namespace
}  // namespace openatc
