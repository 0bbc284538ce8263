// The back ends behind OpenDevice. The remedy of an error is the first half of a sentence.
#pragma once

#include <dlfcn.h>

#include <memory>

#include "device/device.h"

namespace openatc {

Result<std::unique_ptr<Device>> OpenCudaDevice();
Result<std::unique_ptr<Device>> OpenOpenClDevice();

// Fills a table of a driver's functions. The library stays loaded.
template <typename Table>
Result<Table> LoadDriver(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Error(Code::kNotFound, "{}", dlerror());
  Table table;
  const char* missing = nullptr;
  table.ForEach([&]<typename Function>(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) missing = name;
  });
  if (missing != nullptr) return Error(Code::kNotFound, "{} has no {}", file, missing);
  return table;
}

}  // namespace openatc
