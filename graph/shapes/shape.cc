#include "graph/shapes/shape.h"

#include <algorithm>

#include "graph/ir/limits.h"

namespace openatc {

int64_t Product(DimsRef dims) {
  // Unsigned, since the other dims of an empty tensor may overflow before the zero is reached.
  uint64_t product = 1;
  for (const int64_t dim : dims) product *= dim;
  return static_cast<int64_t>(product);
}

Dims RowMajorStrides(DimsRef dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) {
    strides[axis - 2] = Product({strides[axis - 1], dims[axis - 1]});
  }
  return strides;
}

std::string ToString(DimsRef dims) { return Shape(dims).ToString(); }

Result<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  return Invalid("axis {} is out of range for a tensor of rank {}", axis, rank)
      .Fix(rank > 0 ? fmt::format("use an axis from {} to {}", -rank, rank - 1)
                    : "give the node a tensor that has at least one axis");
}

Result<Dims> NormalizeAxes(DimsRef axes, int rank) {
  RETURN_IF_ERROR(CheckRank(rank));
  Dims normalized;
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    if (llvm::is_contained(normalized, axis)) {
      return Invalid("axis {} comes twice in {}", axis, ToString(axes)).Fix("list each axis once");
    }
    normalized.push_back(axis);
  }
  return normalized;
}

Shape Shape::Unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::OfRank(int rank) {
  if (rank < 0) return Unranked();
  Shape shape;
  shape.dims_.assign(rank, Dim::Unknown());
  return shape;
}

Dim Shape::operator[](int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? dims_[axis] : Dim::Unknown();
}

void Shape::Set(int64_t axis, Dim dim) {
  if (axis < 0) axis += rank();
  CHECK_THAT(axis >= 0 && axis < rank());
  dims_[axis] = dim;
}

bool Shape::is_static() const {
  return has_rank_ && std::all_of(begin(), end(), [](Dim dim) { return dim.is_constant(); });
}

Dims Shape::ToDims() const {
  CHECK_THAT(has_rank_);
  Dims dims;
  for (const Dim dim : dims_) dims.push_back(dim.value());
  return dims;
}

Dim Shape::NumElements() const {
  if (!has_rank_) return Dim::Unknown();
  Dim product = 1;
  for (const Dim dim : dims_) product = product * dim;
  return product;
}

Shape Shape::Slice(int begin, int end) const {
  if (!has_rank_) return *this;
  begin = std::clamp(begin, 0, rank());
  return Shape(dims().slice(begin, std::clamp(end, begin, rank()) - begin));
}

Shape Shape::Append(const Shape& tail) const {
  if (!has_rank_ || !tail.has_rank_) return Unranked();
  Shape joined = *this;
  joined.dims_.append(tail.dims_);
  return joined;
}

std::string Shape::ToString() const {
  if (!has_rank_) return "[*]";
  std::string text = "[";
  for (const Dim dim : dims_) text += (text.size() > 1 ? "," : "") + dim.ToString();
  return text + "]";
}

bool ProvablyDiffer(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return false;
  return !std::equal(a.begin(), a.end(), b.begin(), b.end(),
                     [](Dim x, Dim y) { return !ProvablyDiffer(x, y); });
}

Result<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::Unranked();
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    const std::optional<Dim> dim = BroadcastDims(a[axis], b[axis]);
    if (!dim) {
      return Invalid("shapes {} and {} do not broadcast: {} meets {} on axis {}", a, b, a[axis],
                     b[axis], result.rank() + axis)
          .Fix("counting from the last axis, sizes must be equal or 1; check the input shapes");
    }
    result.Set(axis, *dim);
  }
  return result;
}

Shape Either(const Shape& a, const Shape& b) {
  Shape result = Shape::OfRank(a.rank() == b.rank() ? a.rank() : -1);
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (a[axis] == b[axis]) result.Set(axis, a[axis]);
  }
  return result;
}

}  // namespace openatc
