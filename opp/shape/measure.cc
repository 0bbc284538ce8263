// Operators that read only the shape of their input.
#include <algorithm>

#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Shape SelectedDims(const Shape& shape, const Attributes& attrs) {
  const int64_t rank = shape.rank();
  const auto position = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = position(attrs.Int("start"));
  const int end = position(attrs.Has("end") ? attrs.Int("end") : rank);
  return shape.Slice(start, std::max(start, end));
}

Status InferShapeOp(InferContext& c) {
  if (!c.shape(0).has_rank()) return c.SetShape(0, Shape::OfRank(1));
  const Shape selected = SelectedDims(c.shape(0), c.attrs());
  RETURN_IF_ERROR(c.SetShape(0, {Dim(selected.rank())}));
  c.SetElements(0, selected.dims());
  return OkStatus();
}

Status RunShape(RunContext& c) {
  const Dims dims = SelectedDims(Shape(c.input(0).dims()), c.attrs()).ToDims();
  std::copy(dims.begin(), dims.end(), c.output<int64_t>(0));
  return OkStatus();
}

REG_OP(Shape)
    .Doc("The input's dims, or those from `start` to `end`.")
    .INPUT(data, "T")
    .OUTPUT(shape, "i64")
    .ATTR(start, Int, 0)
    .OPTIONAL_ATTR(end, Int)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .Infer(InferShapeOp)
    .Continuous()
    .Kernel(RunShape);

Status InferSize(InferContext& c) {
  RETURN_IF_ERROR(c.SetShape(0, Shape()));
  c.SetElements(0, {c.shape(0).NumElements()});
  return OkStatus();
}

Status RunSize(RunContext& c) {
  *c.output<int64_t>(0) = c.input(0).size();
  return OkStatus();
}

REG_OP(Size)
    .Doc("The number of the input's elements.")
    .INPUT(data, "T")
    .OUTPUT(size, "i64")
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .Infer(InferSize)
    .Continuous()
    .Kernel(RunSize);

}  // namespace
}  // namespace openatc
