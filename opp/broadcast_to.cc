#include "opp/broadcast_to.h"

namespace openatc {

Status ExpectBroadcastsTo(const Shape& shape, const Shape& target, std::string_view what) {
  bool fits = shape.rank() <= target.rank();
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (ProvablyDiffer(shape[axis], 1) && ProvablyDiffer(shape[axis], target[axis])) fits = false;
  }
  return fits ? OkStatus()
              : Invalid("{} is {}, which does not broadcast to {}", what, shape, target);
}

Dims BroadcastStrides(DimsRef dims, size_t rank) {
  Dims strides = RowMajorStrides(dims);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), rank - dims.size(), 0);
  return strides;
}

}  // namespace openatc
