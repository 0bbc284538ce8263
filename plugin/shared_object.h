// Opening shared libraries, for packages and for compiled kernels.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

template <typename T>
std::optional<T> ReadAt(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// Over what ReadAt has read.
template <typename T>
void WriteAt(std::string& bytes, uint64_t offset, const T& value) {
  std::memcpy(bytes.data() + offset, &value, sizeof(T));
}

// A spelling of the absolute `path` that is different for each `serial`, and `path` itself for 0.
// dlopen hands back a library whose path it has seen, even if the file there is another by now.
std::string RespellPath(std::string_view path, uint64_t serial);

// Resolves every symbol now, and shares none with other libraries. The cause of an error is the
// linker's reason.
Result<void*> OpenSharedObject(const std::string& path);

// The newest plugin interface version that the library's notes record, or 0. Also refuses a file
// that is cut short, on which the linker would crash.
Result<uint32_t> ReadInterfaceVersion(std::string_view image);
// Refuses a version that is newer than ours.
Status CheckInterfaceVersion(std::string_view image);

// The mangled names of the library's own variables that the linker shares between all libraries,
// however they are opened: statics of inline functions and templates, without -fno-gnu-unique.
std::vector<std::string> ProcessWideStatics(std::string_view image);
// Does to all such variables what that flag would have done.
void MakeStaticsPrivate(std::string& image);
std::string Demangle(const std::string& symbol);

}  // namespace openatc
