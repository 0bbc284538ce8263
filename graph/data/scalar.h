// Single elements of any real type, for code where speed does not matter.
#pragma once

#include <cstdint>

#include "graph/data/dtype.h"

namespace openatc {

// `dtype` is one of kRealTypes, and `index` counts elements from `data`.
double ReadDouble(DType dtype, const void* data, int64_t index);
// Exact for integers. Floats round toward zero and clamp, and NaN gives 0.
int64_t ReadInt(DType dtype, const void* data, int64_t index);

// Floats round to nearest even. A value too large for an 8-bit float becomes the largest one if
// `saturate`, and otherwise infinity or NaN. Integers round toward zero, then wrap.
void WriteDouble(DType dtype, void* data, int64_t index, double value, bool saturate = true);
// Wraps into a narrower integer.
void WriteInt(DType dtype, void* data, int64_t index, int64_t value);

}  // namespace openatc
