#pragma once

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// Large float32 weights as half floats, if that changes no bit of any; otherwise as they are. The
// values decide, since a model that was trained in halves is often exported in float32.
Result<Tensor> NarrowIfExact(Tensor floats, int64_t min_elements);

}  // namespace openatc
