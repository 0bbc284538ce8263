// The element types that the integer kernels take.
#pragma once

#include "graph/data/dtype.h"

namespace openatc {

inline constexpr TypeSet kByteTypes{DType::kI8, DType::kU8};

}  // namespace openatc
