#include "opp/quantize/scale_loop.h"

#include <cstring>
#include <utility>

#include "opp/elementwise/convert.h"

namespace openatc {
namespace {

bool MayBeSingle(const Shape& shape) { return !ProvablyDiffer(shape.NumElements(), 1); }

}  // namespace

Status InferScaled(InferContext& c) {
  const Shape& x = c.shape(0);
  const Shape& scale = c.shape(1);
  const int64_t block_size = c.attrs().Int("block_size");
  if (block_size < 0) return Invalid("block_size is {}", block_size).Fix("make it 0 or more");
  if (c.has_input(2) && ProvablyDiffer(c.shape(2), scale) &&
      !(MayBeSingle(c.shape(2)) && MayBeSingle(scale))) {
    return Invalid("the zero point has shape {}, but the scale has {}", c.shape(2), scale)
        .Fix("give them one shape");
  }
  if (MayBeSingle(scale)) return SameShape(c);

  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), x.rank()));
  Shape expected = {x[axis]};
  if (block_size > 0) {
    expected = x;
    expected.Set(axis, CeilDiv(x[axis], block_size));
  }
  if (!ProvablyDiffer(scale, expected)) return SameShape(c);
  return Invalid("the scale has shape {}, but {} with axis {} and block_size {} needs {}", scale, x,
                 axis, block_size, expected)
      .Fix("correct axis or block_size, or give one scale for the whole tensor");
}

Status ScaleLoop::Prepare(PrepareContext& c, DType real) {
  real_ = real;
  Dims dims = c.dims(0);
  Dims scale_dims;
  if (Product(c.dims(1)) != 1) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.shape(0).rank()));
    const int64_t outer = Product(DimsRef(dims).take_front(axis));
    length_ = dims[axis];
    inner_ = Product(DimsRef(dims).drop_front(axis + 1));
    int64_t block = c.attrs().Int("block_size");
    if (block == 0) {
      dims = {outer, length_, inner_};
      scale_dims = {length_, 1};
    } else {
      if (length_ % block != 0) ragged_block_ = std::exchange(block, 1);
      dims = {outer, length_ / block, block, inner_};
      scale_dims = {outer, length_ / block, 1, inner_};
    }
  }
  const BroadcastLoop::Operand staged = {scale_dims, SizeOf(real)};
  loop_ = BroadcastLoop(dims, {{dims, SizeOf(c.dtype(0))}, staged, staged});
  staged_size_ = Product(scale_dims);
  c.RequestScratch(2 * staged_size_ * SizeOf(real));
  return OkStatus();
}

void ScaleLoop::Stage(RunContext& c, int index, std::byte* staged) const {
  if (!c.has_input(index)) {
    std::memset(staged, 0, staged_size_ * SizeOf(real_));
    return;
  }
  const Tensor& values = c.input(index);
  if (ragged_block_ == 0) {
    return ConvertElements(values.dtype(), values.raw(), real_, staged, staged_size_);
  }
  const int64_t blocks = length_ / ragged_block_ + 1;
  for (int64_t row = 0; row < staged_size_ / inner_; ++row) {
    const int64_t source = row / length_ * blocks + row % length_ / ragged_block_;
    ConvertElements(values.dtype(), values.raw() + source * inner_ * SizeOf(values.dtype()), real_,
                    staged + row * inner_ * SizeOf(real_), inner_);
  }
}

void ScaleLoop::Run(RunContext& c, BroadcastLoop::Visitor visit) const {
  constexpr int64_t kCost = 4;
  std::byte* scales = c.scratch();
  std::byte* zero_points = scales + staged_size_ * SizeOf(real_);
  Stage(c, 1, scales);
  Stage(c, 2, zero_points);
  loop_.Run({c.input(0).raw(), scales, zero_points}, c.pool(), kCost, visit);
}

}  // namespace openatc
