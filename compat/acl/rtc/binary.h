// The bytes of a compiled kernel: a head, the instruction sets that it needs, and a shared library.
#pragma once

#include <string>
#include <string_view>

namespace openatc::acl {

// `macros` is what the compiler predefines under the kernel's options, as -dM prints it. It may be
// empty if they ask for no instruction set.
std::string PackKernelBinary(std::string_view library, std::string_view macros);

// The shared library, if the bytes are whole and this CPU can run them.
std::string_view UnpackKernelBinary(std::string_view bytes);

}  // namespace openatc::acl
