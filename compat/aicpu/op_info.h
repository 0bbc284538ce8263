// The op info of a package: the .json and .ini files in op_impl/cpu/config/.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

// The rest of this namespace is exported.
#pragma GCC visibility push(hidden)
namespace aicpu {

// For an operator in block mode, the axis of input 0 whose size bounds the number of blocks, or a
// negative number for all its elements. `library` is the kernel's file.
std::optional<int64_t> FindBlockAxis(const std::string& library, const std::string& type);

}  // namespace aicpu
#pragma GCC visibility pop
