#include "plugin/package_search.h"
#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// Those on the search path that hold a library, best first.
nb::list PackageFolders() {
  nb::list folders;
  for (const PackageFolder& package : FindPackages()) {
    if (!package.libraries.empty()) folders.append(ToText(package.path));
  }
  return folders;
}

PYTHON_BINDINGS(module) { module.def("package_folders", &PackageFolders); }

}  // namespace
}  // namespace openatc::python
