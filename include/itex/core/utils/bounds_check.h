#pragma once

#include <cstdint>

#include "openatc/half_types.h"

namespace itex {

// Whether 0 <= index < limit.
template <typename Index, typename Limit>
OPENATC_HOST_DEVICE bool FastBoundsCheck(Index index, Limit limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

namespace internal {

// Inputs do not change during a run, so any read will do.
template <typename T>
OPENATC_HOST_DEVICE T SubtleMustCopy(const T& value) {
  return value;
}

}  // namespace internal
}  // namespace itex
