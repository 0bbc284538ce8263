// The op info of a package: the .json and .ini files in op_impl/cpu/config/.
#pragma once

#include <cstdint>
#include <optional>

#include "openatc/kernel_c.h"

// The rest of this namespace is exported.
#pragma GCC visibility push(hidden)
namespace aicpu {

// For an operator in block mode, the axis of input 0 whose size bounds the number of blocks, or a
// negative number for all its elements.
std::optional<int64_t> FindBlockAxis(const openatc_context* context);

}  // namespace aicpu
#pragma GCC visibility pop
