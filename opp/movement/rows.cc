// Operators that treat each row differently, by amounts that arrive at run time.
#include <algorithm>
#include <cstring>

#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferTrilu(InferContext& c) {
  if (c.shape(0).rank() < 2) return Invalid("the input {} is not a matrix", c.shape(0));
  RETURN_IF_ERROR(ExpectOneElement(c, 1, "k"));
  return SameShape(c);
}

Status RunTrilu(RunContext& c) {
  const Tensor& x = c.input(0);
  std::byte* y = c.output(0).raw();
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  const int64_t k = c.has_input(1) ? std::clamp(c.input(1).IntAt(0), -rows, columns) : 0;
  const bool upper = c.attrs().Bool("upper");
  const size_t size = SizeOf(x.dtype());
  c.ParallelFor(x.size() / columns, columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t border = std::clamp<int64_t>((row % rows) + k + (upper ? 0 : 1), 0, columns);
      const size_t first_kept = ((row * columns) + (upper ? border : 0)) * size;
      std::memset(y + (row * columns * size), 0, columns * size);
      std::memcpy(y + first_kept, x.raw() + first_kept, (upper ? columns - border : border) * size);
    }
  });
  return OkStatus();
}

REG_OP(Trilu)
    .Doc("Keeps the upper or lower triangle of each matrix, and zeroes the rest.")
    .INPUT(input, "T")
    .OPTIONAL_INPUT(k, "i64")
    .OUTPUT(output, "T")
    .ATTR(upper, Int, 1)
    .DATATYPE(T, kAllTypes)
    .Infer(InferTrilu)
    .MovesData()
    .Kernel(RunTrilu);

Status InferReverseSequence(InferContext& c) {
  const int64_t batch_axis = c.attrs().Int("batch_axis");
  const int64_t time_axis = c.attrs().Int("time_axis");
  if (std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1) {
    return Invalid("batch_axis and time_axis must be 0 and 1, not {} and {}", batch_axis,
                   time_axis);
  }
  const Shape& x = c.shape(0);
  if (x.rank() < 2) return Invalid("the input {} needs a batch axis and a time axis", x);
  if (ProvablyDiffer(c.shape(1), Shape{x[batch_axis]})) {
    return Invalid("sequence_lens {} must have an entry for each of {} batches", c.shape(1),
                   x[batch_axis]);
  }
  return SameShape(c);
}

Status RunReverseSequence(RunContext& c) {
  const Tensor& x = c.input(0);
  const int64_t time_axis = c.attrs().Int("time_axis");
  const int64_t steps = x.dim(time_axis);
  const int64_t batches = x.dim(1 - time_axis);
  const size_t bytes = x.bytes() / (steps * batches);
  for (int64_t batch = 0; batch < batches; ++batch) {
    const int64_t length = c.input<int64_t>(1)[batch];
    if (length < 0 || length > steps) {
      return Invalid("sequence length {} is out of range [0, {}]", length, steps);
    }
    const auto offset = [&](int64_t step) {
      return (time_axis == 0 ? (step * batches) + batch : (batch * steps) + step) * bytes;
    };
    for (int64_t step = 0; step < steps; ++step) {
      std::memcpy(c.output(0).raw() + offset(step),
                  x.raw() + offset(step < length ? length - 1 - step : step), bytes);
    }
  }
  return OkStatus();
}

REG_OP(ReverseSequence)
    .Doc("Reverses the first steps of each sequence in a batch.")
    .INPUT(input, "T")
    .INPUT(sequence_lens, "i64")
    .OUTPUT(Y, "T")
    .ATTR(batch_axis, Int, 1)
    .ATTR(time_axis, Int, 0)
    .DATATYPE(T, kAllTypes)
    .Infer(InferReverseSequence)
    .MovesData()
    .Kernel(RunReverseSequence);

}  // namespace
}  // namespace openatc
