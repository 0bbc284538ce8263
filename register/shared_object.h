// Opening shared libraries, for packages and for compiled kernels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// A spelling of the absolute `path` that is different for each `serial`, and `path` itself for 0.
// dlopen hands back a library whose path it has seen, even if the file there is another by now.
std::string RespellPath(std::string_view path, uint64_t serial);

// Resolves every symbol now, and shares none with other libraries. The cause of an error is the
// linker's reason.
Result<void*> OpenSharedObject(const std::string& path);

// The newest plugin interface version that the library's notes record, or 0. Also refuses a file
// that is cut short, on which the linker would crash.
Result<uint32_t> ReadInterfaceVersion(std::string_view image);

}  // namespace openatc
