#pragma once

#include <cstddef>
#include <vector>

#include "itex/core/utils/gtl/array_slice.h"

namespace itex {
namespace gtl {

template <typename T, size_t kRoom>
using InlinedVector = std::vector<T>;

}  // namespace gtl
}  // namespace itex
