// Operators that make a tensor from a description of it.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "graph/data/scalar.h"
#include "opp/movement/strided_copy.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

using Elements = SmallVector<Dim, kMaxTrackedElements>;

const Tensor& FillValue(const Attributes& attrs) { return attrs.Get("value").AsTensor(); }

Status InferFillType(InferContext& c) {
  const Tensor& value = FillValue(c.attrs());
  if (value.size() != 1) return Invalid("value must have one element, not {}", value.TypeText());
  c.output(0).dtype = value.dtype();
  return OkStatus();
}

Status InferConstantOfShape(InferContext& c) {
  const auto sizes = c.ints(0);
  if (!sizes) return OkStatus();
  RETURN_IF_ERROR(ExpectNotNegative(*sizes, "the shape"));
  const Shape shape(*sizes);
  RETURN_IF_ERROR(c.SetShape(0, shape));
  if (TracksElements(c.output(0).dtype, shape)) {
    c.SetElements(0, Elements(shape.NumElements().value(), FillValue(c.attrs()).IntAt(0)));
  }
  return OkStatus();
}

Status RunConstantOfShape(RunContext& c) {
  FillTensor(FillValue(c.attrs()).raw(), c.output(0), c.pool());
  return OkStatus();
}

REG_OP(ConstantOfShape)
    .Doc("A tensor of the given shape, filled with one value.")
    .INPUT(input, "i64")
    .OUTPUT(output, "")
    .ATTR(value, Tensor, Tensor::Scalar(DType::kF32, 0))
    .InferType(InferFillType)
    .Infer(InferConstantOfShape)
    .Kernel(RunConstantOfShape);

Result<Dim> RangeLength(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  if (delta.DoubleAt(0) == 0) return Invalid("delta is 0");
  // A long double holds the difference of any two 64-bit integers.
  const bool is_integer = kIntegerTypes.Has(start.dtype());
  const long double steps =
      is_integer ? (static_cast<long double>(limit.IntAt(0)) - start.IntAt(0)) / delta.IntAt(0)
                 : (limit.DoubleAt(0) - start.DoubleAt(0)) / delta.DoubleAt(0);
  if (!(steps < 0x1p62)) {
    return Invalid("there are too many values from {} to {} in steps of {}", start.DoubleAt(0),
                   limit.DoubleAt(0), delta.DoubleAt(0));
  }
  return Dim(steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0);
}

Dim SymbolicScalar(InferContext& c, int input) {
  if (!kIndexTypes.Has(c.dtype(input))) return Dim::Unknown();
  const auto values = c.ints(input);
  return values ? values->front() : Dim::Unknown();
}

Status InferRange(InferContext& c) {
  RETURN_IF_ERROR(ExpectOneElement(c, 0, "start"));
  RETURN_IF_ERROR(ExpectOneElement(c, 1, "limit"));
  RETURN_IF_ERROR(ExpectOneElement(c, 2, "delta"));
  const Dim start = SymbolicScalar(c, 0);
  const Dim delta = SymbolicScalar(c, 2);
  const Dim span = SymbolicScalar(c, 1) - start;
  const std::array known{c.constant(0), c.constant(1), c.constant(2)};
  Dim length = Dim::Unknown();
  if (known[0] != nullptr && known[1] != nullptr && known[2] != nullptr) {
    ASSIGN_OR_RETURN(length, RangeLength(*known[0], *known[1], *known[2]));
  } else if (ProvablyAtLeast(delta, 1)) {
    length = Max(CeilDiv(span, delta), 0);
  } else if (ProvablyAtLeast(-1, delta)) {
    length = Max(CeilDiv(0 - span, 0 - delta), 0);
  }
  RETURN_IF_ERROR(c.SetShape(0, {length}));
  if (TracksElements(c.dtype(0), {length})) {
    Elements values(length.value());
    for (int64_t i = 0; i < length.value(); ++i) values[i] = start + (delta * i);
    c.SetElements(0, values);
  }
  return OkStatus();
}

Status RunRange(RunContext& c) {
  Tensor& y = c.output(0);
  if (kIntegerTypes.Has(y.dtype())) {
    // Unsigned, since the step past the last value may overflow.
    auto value = static_cast<uint64_t>(c.input(0).IntAt(0));
    const auto delta = static_cast<uint64_t>(c.input(2).IntAt(0));
    return Dispatch<int64_t, int32_t, int16_t>(y.dtype(), [&]<typename T>(T) {
      std::generate_n(y.data<T>(), y.size(),
                      [&] { return static_cast<T>(std::exchange(value, value + delta)); });
    });
  }
  const double start = c.input(0).DoubleAt(0);
  const double delta = c.input(2).DoubleAt(0);
  for (int64_t i = 0; i < y.size(); ++i) {
    WriteDouble(y.dtype(), y.raw(), i, start + (static_cast<double>(i) * delta));
  }
  return OkStatus();
}

// Floats are computed in double, which is as precise as any stash_type.
REG_OP(Range)
    .Doc("Numbers from `start` up to but without `limit`, in steps of `delta`.")
    .INPUT(start, "T")
    .INPUT(limit, "T")
    .INPUT(delta, "T")
    .OUTPUT(output, "T")
    .ATTR(stash_type, Int, 1)
    .DATATYPE(T, TypeSet{kFloatTypes, kIndexTypes, DType::kI16})
    .Infer(InferRange)
    .Kernel(RunRange);

Status InferEyeType(InferContext& c) {
  DType dtype = c.dtype(0);
  if (c.attrs().Has("dtype")) {
    ASSIGN_OR_RETURN(dtype, DTypeNumbered(c.attrs().Int("dtype")));
  }
  if (!kRealTypes.Has(dtype)) return NoKernelFor(dtype);
  c.output(0).dtype = dtype;
  return OkStatus();
}

Status InferEyeLike(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 2, "the input"));
  return SameShape(c);
}

Status RunEyeLike(RunContext& c) {
  Tensor& y = c.output(0);
  std::memset(y.raw(), 0, y.bytes());
  const int64_t k = std::clamp(c.attrs().Int("k"), -y.dim(0), y.dim(1));
  for (int64_t row = std::max<int64_t>(0, -k); row < y.dim(0) && row + k < y.dim(1); ++row) {
    WriteDouble(y.dtype(), y.raw(), (row * y.dim(1)) + row + k, 1);
  }
  return OkStatus();
}

REG_OP(EyeLike)
    .Doc("A matrix of the input's shape, with ones on diagonal `k` and zeros elsewhere.")
    .INPUT(input, "T")
    .OUTPUT(output, "")
    .OPTIONAL_ATTR(dtype, Int)
    .ATTR(k, Int, 0)
    .DATATYPE(T, kAllTypes)
    .InferType(InferEyeType)
    .Infer(InferEyeLike)
    .Kernel(RunEyeLike);

}  // namespace
}  // namespace openatc
