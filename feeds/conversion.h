// Arrays whose element type is not quite the input's.
#pragma once

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// NumPy makes float64 and int64 unasked. Integers for floats are likely to be raw pixels.
bool Converts(DType from, DType to);

// Between equal types, or such types. Fails on an integer that does not fit.
Result<Tensor> ConvertArray(const Tensor& array, DType dtype);

}  // namespace openatc
