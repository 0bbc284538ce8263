// Cuts tensors into pieces and joins them, for sequences and for the steps of a loop.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "graph/data/datum.h"
#include "register/definition/kernel.h"

namespace openatc {

// These keep an unranked shape unranked. `axis` is not negative.
Shape WithAxis(const Shape& shape, int axis, Dim dim);
Shape WithoutAxis(const Shape& shape, int axis);

// The `count` positions from `begin` on, along `axis`. The piece may share the memory of `whole`,
// and is borrowed only if `whole` is.
Result<Tensor> PieceOf(const Tensor& whole, int axis, int64_t begin, int64_t count);
// One position, without the axis.
Result<Tensor> StepOf(const Tensor& whole, int axis, int64_t index);

// How SplitToSequence divides `total` positions: `split` is absent (ones), one length for all but
// the last piece, or a list.
Result<Dims> PieceLengths(int64_t total, const Tensor* split);

enum class Join : bool { kAlongAxis, kAlongNewAxis };

// Makes output `index` from one or more tensors, whose shapes it checks. `axis` may be negative.
Status JoinInto(RunContext& c, int index, ArrayRef<Datum> pieces, int64_t axis, Join join);

}  // namespace openatc
