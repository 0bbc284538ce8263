// Opening shared libraries, for packages and for compiled kernels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

// A spelling of the absolute `path` that is different for each `serial`, and `path` itself for 0.
// dlopen hands back a library whose path it has seen, even if the file there is another by now.
std::string RespellPath(std::string_view path, uint64_t serial);

// Resolves every symbol now, and shares none with other libraries. The cause of an error is the
// linker's reason. A library that was not linked to ours sees them all the same. Set `is_unlinked`
// where it would also load without them, since it asks for them only weakly.
Result<void*> OpenSharedObject(const std::string& path, bool is_unlinked = false);

// Refuses a library whose notes record a newer plugin interface than ours, and a file that is cut
// short, on which the linker would crash.
Status CheckInterfaceVersion(std::string_view image);

// The mangled names of the library's own variables that the linker shares between all libraries,
// however they are opened: statics of inline functions and templates, without -fno-gnu-unique.
std::vector<std::string> ProcessWideStatics(std::string_view image);

// Whether it is a custom operator library of ONNX Runtime, and not also a plugin of ours.
bool IsForOnnxRuntime(std::string_view image);
// Calls the RegisterCustomOps of such a library.
Status RegisterOnnxRuntimeOperators(void* handle);

}  // namespace openatc
